package sparkl;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.CollectionAccumulator;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;
import scala.runtime.AbstractFunction2;
import scala.runtime.BoxedUnit;

/** A Spark job that runs one stage, while the driver polls for its tasks' outcomes. */
final class Job {
    private static final long POLL_MILLISECONDS = 20;
    private static final ExecutorService RUNNER = Executors.newSingleThreadExecutor();

    /** Runs a task to its end, and gives its outcome if it is a stage's. */
    private static final class Drain
        extends AbstractFunction2<TaskContext, Iterator<Tuple2<Integer, byte[]>>, StageRdd.Outcome>
        implements Serializable {
        private static final long serialVersionUID = 1;

        @Override
        public StageRdd.Outcome apply(TaskContext task, Iterator<Tuple2<Integer, byte[]>> blocks) {
            while (blocks.hasNext()) blocks.next();
            return Session.current() == null ? null : Session.current().outcome;
        }
    }

    private final SparkContext context;
    private final StageRdd stage;
    private final List<StageRdd.Outcome> arrived = new ArrayList<>();
    private final BitSet reported = new BitSet();
    private boolean ended;
    private String failure;

    /** `last` is the stage itself, or a shuffle of it. */
    Job(StageRdd stage, String title, RDD<Tuple2<Integer, byte[]>> last, List<Object> partitions) {
        this.context = stage.sparkContext();
        this.stage = stage;
        RUNNER.execute(() -> end(run(title, last, partitions)));
    }

    private String run(String title, RDD<Tuple2<Integer, byte[]>> last, List<Object> partitions) {
        try {
            context.setJobGroup(stage.job, title, false);
            context.setCallSite(title);
            context.setLocalProperty(Session.JOB_PROPERTY, stage.job);
            context.runJob(last, new Drain(), StageRdd.seq(partitions),
                           new AbstractFunction2<Object, StageRdd.Outcome, BoxedUnit>() {
                               @Override
                               public BoxedUnit apply(Object index, StageRdd.Outcome outcome) {
                                   if (outcome != null) arrive(outcome);
                                   return BoxedUnit.UNIT;
                               }
                           },
                           ClassTag.apply(StageRdd.Outcome.class));
            stage.caches.values().forEach(cache -> cache.filled = true);
            return null;
        } catch (Throwable thrown) { // whatever it is, the driver must hear of it
            return Bridge.describe(thrown);
        }
    }

    private synchronized void arrive(StageRdd.Outcome outcome) {
        arrived.add(outcome);
        notifyAll();
    }

    private synchronized void end(String why) {
        ended = true;
        failure = why;
        notifyAll();
    }

    private void takeAccumulated() {
        CollectionAccumulator<StageRdd.Outcome> outcomes = stage.outcomes;
        if (outcomes == null) return;
        synchronized (outcomes) {
            arrived.addAll(outcomes.value());
            outcomes.reset();
        }
    }

    /** Waits briefly for news, and sends it. Spark may finish a task twice; the first outcome counts. */
    synchronized void poll(boolean cancel, Map<String, Integer> workers, Wire wire)
        throws IOException, InterruptedException {
        if (cancel) context.cancelJobGroup(stage.job);
        if (!ended && arrived.isEmpty()) wait(POLL_MILLISECONDS);
        takeAccumulated();
        List<Object> news = new ArrayList<>(List.of(!ended            ? "running"
                                                    : failure == null ? "done"
                                                                      : "failed",
                                                    failure == null ? "" : failure));
        for (StageRdd.Outcome outcome : arrived) {
            if (reported.get(outcome.index())) continue;
            reported.set(outcome.index());
            workers.putIfAbsent(outcome.worker(), workers.size());
            news.addAll(List.of(outcome.index(), workers.get(outcome.worker()), outcome.bytes()));
        }
        arrived.clear();
        wire.send(news.toArray());
    }
}
