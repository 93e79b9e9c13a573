package sparkl;

import java.io.EOFException;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.util.SerializableConfiguration;

/**
 * The Spark application of a sparkl driver, which holds its standard input and output. Its arguments are the
 * folder of sparkl's worker and compiler, and the path of an installed worker or else "".
 */
public final class Bridge {
    private static final long SETTLE_MILLISECONDS = 1000;

    private final Wire wire;
    private final Stages stages;
    private final Files files;
    private final Map<String, Integer> workers = new HashMap<>();
    private Job job;

    private Bridge(Wire wire, JavaSparkContext context, String folder, String installedWorker) {
        this.wire = wire;
        for (String name : new String[] {Worker.PROGRAM, "sparkl-jit.so"}) {
            File file = new File(folder, name);
            if (installedWorker.isEmpty() && file.exists()) context.addFile(file.toURI().toString());
        }
        var hadoop = context.broadcast(new SerializableConfiguration(context.hadoopConfiguration()));
        stages = new Stages(context, new StageRdd.Site(installedWorker, hadoop));
        files = new Files(context.hadoopConfiguration());
    }

    /** The first line of the innermost cause: Spark's own text has whole stack traces. */
    static String describe(Throwable thrown) {
        while (thrown.getCause() != null) thrown = thrown.getCause();
        String text = thrown.getMessage() == null ? thrown.toString() : thrown.getMessage();
        return text.split("\n\tat ", 2)[0];
    }

    private static SparkConf configure() {
        return new SparkConf()
            .setIfMissing("spark.app.name", "sparkl")
            .setIfMissing("spark.ui.enabled", "false")
            .setIfMissing("spark.log.level", "WARN")
            .setIfMissing("spark.shuffle.compress", "false") // the blocks are compressed already
            .setIfMissing("spark.shuffle.spill.compress", "false");
    }

    /**
     * Default partition counts follow the cores, so this waits until executors have come and stopped coming.
     */
    private static int awaitCores(JavaSparkContext context) throws IOException, InterruptedException {
        SparkConf conf = context.getConf();
        boolean comesLater = conf.getBoolean("spark.dynamicAllocation.enabled", false);
        long start = System.currentTimeMillis(), changed = start;
        long patience = conf.getTimeAsMs("spark.network.timeout", "120s");
        int executors = 0;
        while (!comesLater &&
               (executors == 0 || System.currentTimeMillis() - changed < SETTLE_MILLISECONDS)) {
            if (context.sc().isStopped())
                throw new IOException("the master refused the application, or did not answer");
            if (executors == 0 && System.currentTimeMillis() - start > patience) {
                throw new IOException("no executor came in " + patience / 1000 +
                                      " s; has the cluster free cores and memory?");
            }
            Thread.sleep(20);
            int now = context.sc().getExecutorMemoryStatus().size() - 1;
            if (now != executors) changed = System.currentTimeMillis();
            executors = now;
        }
        return context.defaultParallelism();
    }

    private void serve(Wire.Message message) throws IOException, InterruptedException {
        switch (message.verb) {
        case "blob" -> stages.addBlob(message.number(), message.bytes());
        case "dropBlob" -> stages.dropBlob(message.number());
        case "dropCache" -> stages.dropCache(message.count());
        case "dropShuffle" -> stages.dropShuffle(message.count());
        case "stage" -> job = stages.run(message);
        case "route" -> job = stages.route(message.count(), message.count(), message.bytes());
        case "poll" -> job.poll(message.number() != 0, workers, wire);
        case "file" -> files.serve(message, wire);
        default -> throw new IOException("unknown message: " + message.verb);
        }
    }

    /** The driver closes the pipe to stop the application, and so does its death. */
    private void serveToEnd() throws IOException, InterruptedException {
        try {
            while (true) serve(wire.receive());
        } catch (EOFException closed) {
            // The usual end.
        } finally {
            files.close();
        }
    }

    public static void main(String[] arguments) throws IOException {
        OutputStream out = new FileOutputStream(FileDescriptor.out);
        System.setOut(System.err);
        out.write("\nsparkl bridge\n".getBytes(StandardCharsets.US_ASCII));
        Wire wire = new Wire(System.in, out);
        boolean ready = false;
        try (JavaSparkContext context = new JavaSparkContext(configure())) {
            Bridge bridge = new Bridge(wire, context, arguments[0], arguments[1]);
            wire.send("ready", Version.NAME, awaitCores(context));
            ready = true;
            bridge.serveToEnd();
        } catch (Exception failure) {
            failure.printStackTrace();
            if (!ready) wire.send("failed", describe(failure));
        } finally {
            System.exit(0);
        }
    }
}
