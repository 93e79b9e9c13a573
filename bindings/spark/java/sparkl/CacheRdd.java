package sparkl;

import java.util.ArrayList;
import org.apache.spark.Dependency;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.storage.StorageLevel;
import scala.collection.Iterator;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/**
 * Blocks that Spark keeps for sparkl. It has no lineage of its own: it is only read within a stage's task,
 * whose worker computes what is missing.
 */
final class CacheRdd extends RDD<byte[]> {
    private static final long serialVersionUID = 1;

    record Slot(int index) implements Partition {}

    private final int partitionCount;
    /** Whether a stage has filled it, so that it has a say in where tasks run. */
    transient volatile boolean filled;

    CacheRdd(SparkContext context, int partitionCount, StorageLevel level) {
        super(context, CollectionConverters.asScala(new ArrayList<Dependency<?>>()).toSeq(),
              ClassTag.apply(byte[].class));
        this.partitionCount = partitionCount;
        persist(level);
    }

    @Override
    public Partition[] getPartitions() {
        Partition[] partitions = new Partition[partitionCount];
        for (int i = 0; i < partitionCount; i++) partitions[i] = new Slot(i);
        return partitions;
    }

    @Override
    public Iterator<byte[]> compute(Partition partition, TaskContext task) {
        return CollectionConverters.asScala(Session.current().computeMissing());
    }
}
