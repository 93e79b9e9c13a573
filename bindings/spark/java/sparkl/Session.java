package sparkl;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;
import scala.jdk.javaapi.CollectionConverters;

/**
 * One task, on an executor: it serves a worker's requests, and passes on the blocks that the worker makes.
 */
final class Session {
    static final String JOB_PROPERTY = "sparkl.job";
    private static final ThreadLocal<Session> CURRENT = new ThreadLocal<>();

    /** The worker gave up on a partition that Spark was caching. */
    private static final class Aborted extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    /** An iterator whose `fetch` gives null at the end. */
    private abstract class Pull<T> implements Iterator<T> {
        private T coming;
        private boolean ended;

        abstract T fetch() throws IOException;

        @Override
        public boolean hasNext() {
            try {
                if (coming == null && !ended) coming = fetch();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure.getMessage(), failure);
            }
            ended = coming == null;
            return !ended;
        }

        @Override
        public T next() {
            if (!hasNext()) throw new NoSuchElementException();
            T item = coming;
            coming = null;
            return item;
        }
    }

    private final StageRdd stage;
    private final StageRdd.Slot slot;
    private final TaskContext task;
    private final boolean isRerun;
    private Files files;
    private Worker worker;
    private boolean finished;
    private int misses;
    private Iterator<byte[]> held;
    StageRdd.Outcome outcome;

    Session(StageRdd stage, StageRdd.Slot slot, TaskContext task) {
        this.stage = stage;
        this.slot = slot;
        this.task = task;
        isRerun = stage.bounds.length > 0 || !stage.job.equals(task.getLocalProperty(JOB_PROPERTY));
        CURRENT.set(this);
        task.addTaskCompletionListener((TaskCompletionListener)ended -> close());
    }

    static Session current() {
        return CURRENT.get();
    }

    private void close() {
        if (worker != null) worker.release(finished);
        if (files != null) files.close();
        CURRENT.remove();
    }

    Iterator<Tuple2<Integer, byte[]>> blocks() {
        return new Pull<>() {
            @Override
            Tuple2<Integer, byte[]> fetch() throws IOException {
                if (worker == null) start();
                Wire.Message message = serve();
                if (message.verb.equals("emit")) return new Tuple2<>(message.count(), message.bytes());
                finish(message);
                return null;
            }
        };
    }

    private void start() throws IOException {
        worker =
            Worker.lease(stage.site.installedWorker(), slot.cache() + "/" + slot.cachedPartition(), task);
        send("task", stage.orders, stage.bounds, slot.partition(), isRerun);
    }

    /**
     * Spark would retry a task that throws, so a script's error goes back as an outcome, and the driver
     * discards the stage. Nobody reads a rerun's outcome, so there it must throw.
     */
    private void finish(Wire.Message message) throws IOException {
        finished = true;
        if (files != null) files.checkCloses();
        outcome = new StageRdd.Outcome(slot.index(), worker.name, message.bytes());
        if (isRerun && message.verb.equals("failed")) throw new IOException(message.text());
        if (!isRerun && stage.outcomes != null) stage.outcomes.add(outcome);
    }

    /** Answers requests until a message comes that is none. */
    private Wire.Message serve() throws IOException {
        while (true) {
            Wire.Message message = receive();
            switch (message.verb) {
            case "blob": send("blob", stage.blobs.get(message.number()).value()); break;
            case "shuffle": sendShuffled(stage.shuffles.get(message.count()), message.count()); break;
            case "cache": sendCached(stage.caches.get(message.count()), message.count()); break;
            case "hold": openHeld(); break;
            case "held": sendHeld(); break;
            case "file": files().serve(message, worker.wire); break;
            default: return message;
            }
        }
    }

    private Files files() {
        if (files == null) files = new Files(stage.site.hadoop().value().value());
        return files;
    }

    private void sendShuffled(StageRdd.Shuffled shuffled, int partition) throws IOException {
        var blocks = shuffled.rdd().iterator(shuffled.partitions()[partition], task);
        while (blocks.hasNext()) send("block", blocks.next()._2());
        send("end");
    }

    /** Called by Spark, within `open`, for a partition that it does not have. */
    Iterator<byte[]> computeMissing() {
        misses++;
        return new Pull<>() {
            private boolean asked;

            @Override
            byte[] fetch() throws IOException {
                if (!asked) send("miss");
                asked = true;
                Wire.Message message = serve();
                if (message.verb.equals("abort")) throw new Aborted();
                return message.verb.equals("block") ? message.bytes() : null;
            }
        };
    }

    private Iterator<byte[]> open(CacheRdd cache, int partition) {
        return CollectionConverters.asJava(cache.iterator(new CacheRdd.Slot(partition), task));
    }

    /** After a miss the worker has the blocks already; they are only read to their end, for Spark's sake. */
    private void sendCached(CacheRdd cache, int partition) throws IOException {
        if (cache == null) {
            send("uncached");
            return;
        }
        int missesBefore = misses;
        try {
            Iterator<byte[]> blocks = open(cache, partition);
            boolean hit = misses == missesBefore;
            if (hit) send("hit");
            while (blocks.hasNext()) {
                byte[] block = blocks.next();
                if (hit) send("block", block);
            }
            if (hit) send("end");
        } catch (Aborted aborted) {
            // The worker's own failure follows.
        }
    }

    private void openHeld() throws IOException {
        int missesBefore = misses;
        try {
            held = open(stage.runs, slot.index());
            if (misses == missesBefore) send("hit");
        } catch (Aborted aborted) {
            // The worker's own failure follows.
        }
    }

    private void sendHeld() throws IOException {
        if (held.hasNext()) {
            send("block", held.next());
        } else {
            send("end");
        }
    }

    private IOException workerLost() {
        if (task.isInterrupted()) throw new TaskKilledException();
        return new IOException("a sparkl worker process died (" + worker.describeEnd() + ") in partition " +
                               (slot.partition() + 1));
    }

    private Wire.Message receive() throws IOException {
        try {
            return worker.wire.receive();
        } catch (IOException closed) {
            throw workerLost();
        }
    }

    private void send(Object... fields) throws IOException {
        try {
            worker.wire.send(fields);
        } catch (IOException closed) {
            throw workerLost();
        }
    }
}
