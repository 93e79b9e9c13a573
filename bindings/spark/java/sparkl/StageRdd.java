package sparkl;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.SerializableConfiguration;
import scala.Enumeration;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/** A sparkl stage. Its records are a reduce partition's number and an opaque block for it. */
final class StageRdd extends RDD<Tuple2<Integer, byte[]>> {
    private static final long serialVersionUID = 1;

    /**
     * A task: sparkl's partition, the cached partition that it reads first, if any, and its source's hosts.
     */
    record Slot(int index, int partition, int cache, int cachedPartition, List<String> hosts)
        implements Partition {}

    /** A finished shuffle. Spark does not send an RDD's partitions to executors, so they are listed here. */
    record Shuffled(RDD<Tuple2<Integer, byte[]>> rdd, Partition[] partitions) implements Serializable {}

    /** What all the stages of an application share. */
    record Site(String installedWorker, Broadcast<SerializableConfiguration> hadoop) implements Serializable {
    }

    /** A task's outcome, and the worker that gave it. */
    record Outcome(int index, String worker, byte[] bytes) implements Serializable {}

    final Site site;
    final String job; // of its first run; any other is Spark's recovery
    final byte[] orders;
    byte[] bounds = Wire.NOTHING; // set when it routes a sort's runs
    final Map<Long, Broadcast<byte[]>> blobs = new HashMap<>();
    final Map<Integer, Shuffled> shuffles = new TreeMap<>();
    final Map<Integer, CacheRdd> caches = new TreeMap<>();
    CacheRdd runs;                           // of a sort
    CollectionAccumulator<Outcome> outcomes; // of a map stage; a result stage's task returns its own
    boolean dependsOnOrder;
    final transient List<Slot> slots = new ArrayList<>();

    StageRdd(SparkContext context, Site site, String job, byte[] orders) {
        super(context, seq(new ArrayList<Dependency<?>>()), ClassTag.apply(Tuple2.class));
        this.site = site;
        this.job = job;
        this.orders = orders;
    }

    static <T> Seq<T> seq(List<T> items) {
        return CollectionConverters.asScala(items).toSeq();
    }

    /** The second pass of a sort. */
    StageRdd routing(String routingJob, byte[] ranges) {
        StageRdd second = new StageRdd(sparkContext(), site, routingJob, orders);
        second.bounds = ranges;
        second.blobs.putAll(blobs);
        second.shuffles.putAll(shuffles);
        second.caches.putAll(caches);
        second.runs = runs;
        second.slots.addAll(slots);
        return second;
    }

    /** sparkl has dropped an input, so no rerun of this stage will ask for it. */
    void forget(Map<Integer, ?> inputs, int id) {
        if (inputs.remove(id) != null) clearDependencies();
    }

    /** Which partitions a task reads is its worker's business; Spark asks only to place the task. */
    private static final class Reads<T> extends NarrowDependency<T> {
        private static final long serialVersionUID = 1;
        private final transient Map<Integer, Integer> parents;

        Reads(RDD<T> parent, Map<Integer, Integer> parents) {
            super(parent);
            this.parents = parents;
        }

        @Override
        public Seq<Object> getParents(int index) {
            return seq(parents.containsKey(index) ? List.<Object>of(parents.get(index)) : List.of());
        }
    }

    @Override
    public Seq<Dependency<?>> getDependencies() {
        Map<Integer, Map<Integer, Integer>> readers = new HashMap<>();
        Map<Integer, Integer> same = new HashMap<>();
        for (Slot slot : slots) {
            readers.computeIfAbsent(slot.cache, id -> new HashMap<>()).put(slot.index, slot.cachedPartition);
            same.put(slot.index, slot.index);
        }
        List<Dependency<?>> all = new ArrayList<>();
        if (runs != null) all.add(new Reads<>(runs, same));
        caches.forEach((id, cache) -> all.add(new Reads<>(cache, readers.getOrDefault(id, Map.of()))));
        shuffles.values().forEach(shuffled -> all.add(new Reads<>(shuffled.rdd, Map.of())));
        return seq(all);
    }

    @Override
    public Partition[] getPartitions() {
        return slots.toArray(new Partition[0]);
    }

    /** With no answer here, Spark asks where the parents are cached, which comes first in sparkl's order. */
    @Override
    public Seq<String> getPreferredLocations(Partition partition) {
        Slot slot = (Slot)partition;
        CacheRdd cache = caches.get(slot.cache);
        return seq(bounds.length > 0 || (cache != null && cache.filled) ? List.of() : slot.hosts);
    }

    @Override
    public Enumeration.Value getOutputDeterministicLevel() {
        return dependsOnOrder ? DeterministicLevel.INDETERMINATE() : DeterministicLevel.DETERMINATE();
    }

    @Override
    public Iterator<Tuple2<Integer, byte[]>> compute(Partition partition, TaskContext task) {
        return CollectionConverters.asScala(new Session(this, (Slot)partition, task).blocks());
    }
}
