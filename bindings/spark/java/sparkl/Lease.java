package sparkl;

import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Timer;
import java.util.TimerTask;
import java.util.UUID;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Stands in for flock on a folder: a hidden file beside it, written again while its holder lives. A taker
 * writes its own and then looks for others, so of two rivals at least one gives way.
 */
final class Lease implements Closeable {
    private static final long RENEW_MILLISECONDS = 30_000, STALE_MILLISECONDS = 300_000;
    private static final Timer RENEWALS = new Timer("sparkl leases", true);

    private final FileSystem system;
    private final Path marker;
    private boolean closed;
    private final TimerTask renewal = new TimerTask() {
        @Override
        public void run() {
            tryToWrite();
        }
    };

    private Lease(FileSystem system, Path marker) {
        this.system = system;
        this.marker = marker;
    }

    /** `how` is "share", "lock", which waits, or "try", which gives null if another holds the folder. */
    static Lease take(FileSystem system, Path folder, String how) throws IOException {
        String prefix = ".sparkl-lease-" + Integer.toHexString(folder.getName().hashCode()) + "-";
        while (true) {
            Lease lease = new Lease(system, new Path(folder.getParent(), prefix + UUID.randomUUID()));
            // Whoever cannot write here cannot remove anything either, and may read without a lease.
            boolean written = lease.tryToWrite();
            if (written ? how.equals("share") || lease.isAlone(prefix) : !how.equals("try")) {
                RENEWALS.schedule(lease.renewal, RENEW_MILLISECONDS, RENEW_MILLISECONDS);
                return lease;
            }
            lease.close();
            if (how.equals("try")) return null;
            pause();
        }
    }

    private static void pause() throws IOException {
        try {
            Thread.sleep(20 + (long)(Math.random() * 200));
        } catch (InterruptedException interrupted) {
            throw new InterruptedIOException("interrupted while waiting for a folder");
        }
    }

    private synchronized boolean tryToWrite() {
        try {
            if (!closed) system.create(marker, true).close();
            return true;
        } catch (IOException refused) {
            return false;
        }
    }

    /** Ages are on the file system's own clock. */
    private boolean isAlone(String prefix) throws IOException {
        long now = system.getFileStatus(marker).getModificationTime();
        for (FileStatus other :
             system.listStatus(marker.getParent(), path -> path.getName().startsWith(prefix))) {
            if (other.getPath().getName().equals(marker.getName())) continue;
            if (now - other.getModificationTime() < STALE_MILLISECONDS) return false;
            system.delete(other.getPath(), false);
        }
        return true;
    }

    @Override
    public synchronized void close() {
        closed = true;
        renewal.cancel();
        try {
            system.delete(marker, false);
        } catch (IOException refused) {
            // It goes stale by itself.
        }
    }
}
