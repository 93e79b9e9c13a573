package sparkl;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;

/**
 * A sparkl-worker process of this executor. Idle ones are pooled, with their compiled code and cached
 * blocks.
 */
final class Worker {
    static final String PROGRAM = "sparkl-worker";

    private static final List<Worker> IDLE = new ArrayList<>();
    private static final Timer WATCHDOG = new Timer("sparkl watchdog", true);

    final Wire wire;
    final String name;
    private final Process process;
    private final Set<String> cached = new HashSet<>();
    private TimerTask watch;

    private Worker(String installed) throws IOException {
        String program =
            installed.isEmpty() ? new File(SparkFiles.get(PROGRAM)).getAbsolutePath() : installed;
        ProcessBuilder builder = new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().put("TMPDIR", new File(System.getProperty("java.io.tmpdir")).getAbsolutePath());
        process = builder.start();
        wire = new Wire(process.getInputStream(), process.getOutputStream());
        name = SparkEnv.get().executorId() + "/" + process.pid();
        String version;
        try {
            version = wire.receive().text();
        } catch (IOException failure) {
            throw new IOException(program + " did not start (" + describeEnd() +
                                  "); the executor's log may name a "
                                  + "missing library");
        }
        if (!version.equals(Version.NAME)) {
            process.destroyForcibly();
            throw new IOException("the worker " + program + " is " + version + ", but the driver is " +
                                  Version.NAME);
        }
    }

    /** Prefers one that has a copy of the block. It is killed if Spark cancels the task. */
    static Worker lease(String installed, String block, TaskContext task) throws IOException {
        Worker idle = takeIdle(block);
        Worker worker = idle != null ? idle : new Worker(installed);
        if (worker.cached.size() > 100_000) worker.cached.clear();
        worker.cached.add(block);
        worker.watch = new TimerTask() {
            @Override
            public void run() {
                synchronized (worker) {
                    if (worker.watch == this && task.isInterrupted()) worker.process.destroyForcibly();
                }
            }
        };
        WATCHDOG.schedule(worker.watch, 50, 50);
        return worker;
    }

    private static synchronized Worker takeIdle(String block) {
        IDLE.removeIf(worker -> !worker.process.isAlive());
        Worker chosen = IDLE.isEmpty() ? null : IDLE.get(IDLE.size() - 1);
        for (Worker worker : IDLE) {
            if (worker.cached.contains(block)) chosen = worker;
        }
        IDLE.remove(chosen);
        return chosen;
    }

    /** One that is not between tasks cannot be used again. */
    void release(boolean betweenTasks) {
        synchronized (this) {
            watch.cancel();
            watch = null;
        }
        if (!betweenTasks) process.destroyForcibly();
        synchronized (Worker.class) {
            if (betweenTasks) IDLE.add(this);
        }
    }

    String describeEnd() {
        try {
            if (!process.waitFor(1, TimeUnit.SECONDS)) return "it is still running";
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return "interrupted";
        }
        int status = process.exitValue();
        return status > 128 ? "killed by signal " + (status - 128) : "exit status " + status;
    }
}
