package sparkl;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;
import scala.reflect.ClassTag;

/**
 * Turns sparkl's stages into Spark's RDDs, and holds their shuffles, caches and blobs until sparkl drops
 * them. Spark's own cleaner then frees the data.
 */
final class Stages {
    private static final StorageLevel[] LEVELS = {StorageLevel.NONE(), StorageLevel.MEMORY_ONLY(),
                                                  StorageLevel.MEMORY_AND_DISK(), StorageLevel.DISK_ONLY()};

    /** A block's key is its reduce partition. */
    private static final class ByKey extends Partitioner {
        private static final long serialVersionUID = 1;
        private final int count;

        ByKey(int count) {
            this.count = count;
        }

        @Override
        public int numPartitions() {
            return count;
        }

        @Override
        public int getPartition(Object key) {
            return (Integer)key;
        }
    }

    private final JavaSparkContext context;
    private final StageRdd.Site site;
    private final Map<Long, Broadcast<byte[]>> blobs = new HashMap<>();
    private final Map<Integer, CacheRdd> caches = new HashMap<>();
    private final Map<Integer, StageRdd> writers = new HashMap<>();
    private final Map<Integer, StageRdd.Shuffled> shuffles = new HashMap<>();
    private long jobCount;

    Stages(JavaSparkContext context, StageRdd.Site site) {
        this.context = context;
        this.site = site;
    }

    void addBlob(long id, byte[] bytes) {
        blobs.put(id, context.broadcast(bytes));
    }

    void dropBlob(long id) {
        blobs.remove(id);
    }

    void dropCache(int id) {
        CacheRdd cache = caches.remove(id);
        if (cache != null) cache.unpersist(false);
        writers.values().forEach(stage -> stage.forget(stage.caches, id));
    }

    void dropShuffle(int id) {
        shuffles.remove(id);
        StageRdd writer = writers.remove(id);
        if (writer != null && writer.runs != null) writer.runs.unpersist(false);
        writers.values().forEach(stage -> stage.forget(stage.shuffles, id));
    }

    private String nextJob() {
        return "sparkl-" + ++jobCount;
    }

    private void readInputs(StageRdd stage, Wire.Fields blobIds, Wire.Fields shuffleIds, Wire.Fields cached) {
        while (blobIds.hasMore()) stage.blobs.computeIfAbsent(blobIds.number(), blobs::get);
        while (shuffleIds.hasMore()) stage.shuffles.computeIfAbsent(shuffleIds.count(), shuffles::get);
        while (cached.hasMore()) {
            int id = cached.count(), level = cached.count(), partitions = cached.count();
            stage.caches.put(id, caches.computeIfAbsent(
                                     id, absent -> new CacheRdd(context.sc(), partitions, LEVELS[level])));
        }
    }

    private static void readTasks(StageRdd stage, Wire.Fields tasks) {
        while (tasks.hasMore()) {
            int partition = tasks.count(), cache = tasks.count(), cachedPartition = tasks.count();
            List<String> hosts = new ArrayList<>();
            for (int left = tasks.count(); left > 0; left--) hosts.add(tasks.text());
            stage.slots.add(new StageRdd.Slot(stage.slots.size(), partition, cache, cachedPartition, hosts));
        }
    }

    /** The fields are those that `submit`, in spark_executor.c, writes. */
    Job run(Wire.Fields fields) {
        String title = fields.text();
        int writes = fields.count(), reducers = fields.count();
        boolean dependsOnOrder = fields.number() != 0;
        StageRdd stage = new StageRdd(context.sc(), site, nextJob(), fields.bytes());
        stage.dependsOnOrder = dependsOnOrder;
        readInputs(stage, new Wire.Fields(fields.bytes()), new Wire.Fields(fields.bytes()),
                   new Wire.Fields(fields.bytes()));
        readTasks(stage, fields);
        if (reducers > 0) {
            stage.outcomes = context.sc().collectionAccumulator();
            return shuffle(writes, stage, reducers, title);
        }
        if (writes != 0) {
            stage.runs = new CacheRdd(context.sc(), stage.slots.size(), StorageLevel.MEMORY_AND_DISK());
            writers.put(writes, stage);
        }
        return new Job(stage, title, stage,
                       IntStream.range(0, stage.slots.size()).<Object>mapToObj(i -> i).toList());
    }

    Job route(int id, int reducers, byte[] bounds) {
        return shuffle(id, writers.get(id).routing(nextJob(), bounds), reducers, "routing a sort's runs");
    }

    /**
     * Only a job makes Spark run a map stage, so there is one more reduce partition, empty, for this job to
     * read.
     */
    private Job shuffle(int id, StageRdd stage, int reducers, String title) {
        RDD<Tuple2<Integer, byte[]>> shuffled =
            JavaPairRDD
                .<Integer, byte[]>fromRDD(stage, ClassTag.apply(Integer.class), ClassTag.apply(byte[].class))
                .partitionBy(new ByKey(reducers + 1))
                .rdd();
        writers.put(id, stage);
        shuffles.put(id, new StageRdd.Shuffled(shuffled, shuffled.partitions()));
        return new Job(stage, title, shuffled, List.of(reducers));
    }
}
