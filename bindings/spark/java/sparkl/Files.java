package sparkl;

import java.io.Closeable;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.ChecksumFileSystem;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;

/** Serves the calls of runtime/base/vfs.h from Hadoop's file systems. */
final class Files implements Closeable {
    private static final int SMALL_WRITE = 1 << 14;

    private static final class Handle {
        Path path;
        FSDataInputStream in;
        FSDataOutputStream out;
        Lease lease;

        void endWriting() throws IOException {
            FSDataOutputStream stream = out;
            out = null;
            if (stream != null) stream.close();
        }

        void close() throws IOException {
            if (lease != null) lease.close();
            if (in != null) in.close();
            endWriting();
        }
    }

    private record Reply(String verb, long result, byte[] bytes) {
        static Reply of(long result) {
            return new Reply("done", result, Wire.NOTHING);
        }

        static Reply of(Stream<String> names) {
            String joined = names.map(name -> name + "\0").collect(Collectors.joining());
            return new Reply("done", 0, joined.getBytes(StandardCharsets.UTF_8));
        }

        static Reply failure(String verb, Exception cause) {
            return new Reply(verb, 0, String.valueOf(cause.getMessage()).getBytes(StandardCharsets.UTF_8));
        }
    }

    private final Configuration configuration;
    private final Map<Integer, Handle> handles = new HashMap<>();
    private int handleCount;
    /** sparkl does not ask whether a close worked, yet that is when an object store takes the data. */
    private IOException failedClose;

    Files(Configuration configuration) {
        this.configuration = configuration;
    }

    void serve(Wire.Message call, Wire wire) throws IOException {
        Reply reply;
        try {
            reply =
                answer(call.text(), call.bytes(), call.text(), call.count(), call.number(), call.number());
        } catch (FileNotFoundException absent) {
            reply = Reply.failure("absent", absent);
        } catch (FileAlreadyExistsException exists) {
            reply = Reply.failure("exists", exists);
        } catch (IOException | RuntimeException other) {
            reply = Reply.failure("failed", other);
        }
        wire.send(reply.verb, reply.result, reply.bytes);
    }

    /** Throws, once, what a close has thrown. */
    void checkCloses() throws IOException {
        IOException failure = failedClose;
        failedClose = null;
        if (failure != null)
            throw new IOException("a file could not be finished: " + failure.getMessage(), failure);
    }

    private Reply answer(String verb, byte[] subject, String target, int number, long offset, long size)
        throws IOException {
        Handle handle = handles.get(number);
        if (handle == null)
            return onPath(verb, new String(subject, StandardCharsets.UTF_8), target, offset, size);
        switch (verb) {
        case "read": return read(handle, offset, (int)size);
        case "write": return write(handle, subject);
        case "fstat": return status(handle.path);
        case "sync": sync(handle); break;
        case "close": close(number); break;
        default:
            handle.lease = Lease.take(system(handle.path), handle.path, verb);
            if (handle.lease == null) return new Reply("held", 0, Wire.NOTHING);
        }
        return Reply.of(0);
    }

    private Reply onPath(String verb, String url, String target, long offset, long size) throws IOException {
        Path path = parse(url);
        FileSystem system = system(path);
        switch (verb) {
        case "stat": return status(path);
        case "open", "create", "append": return Reply.of(open(verb, path));
        case "list": return list(path);
        case "hosts": return hosts(system.getFileBlockLocations(path, offset, Math.max(size, 1)));
        case "mkdir": return done(system.mkdirs(path));
        case "rename": return done(rename(path, parse(target)));
        case "remove", "removeTree": return done(system.delete(path, verb.equals("removeTree")));
        default: throw new IOException("no such file call: " + verb);
        }
    }

    private static Reply done(boolean succeeded) throws IOException {
        if (!succeeded) throw new IOException("the file system refused");
        return Reply.of(0);
    }

    /** The part after the host is taken literally, colons and percent signs included. */
    private static Path parse(String url) {
        int host = url.indexOf("://") + 3;
        int slash = url.indexOf('/', host);
        if (host < 3) throw new IllegalArgumentException(url + " is on another file system");
        String authority = url.substring(host, slash < 0 ? url.length() : slash);
        return new Path(url.substring(0, host - 3), authority.isEmpty() ? null : authority,
                        slash < 0 ? "/" : url.substring(slash));
    }

    /** Without the .crc files that Hadoop would put beside local ones. */
    private FileSystem system(Path path) throws IOException {
        FileSystem system = path.getFileSystem(configuration);
        return system instanceof ChecksumFileSystem checked ? checked.getRawFileSystem() : system;
    }

    private Reply status(Path path) throws IOException {
        FileStatus status = system(path).getFileStatus(path);
        return new Reply("done", status.isDirectory() ? 1 : 0,
                         Wire.words(status.getLen(), status.getModificationTime()));
    }

    private Reply list(Path path) throws IOException {
        FileSystem system = system(path);
        if (!system.getFileStatus(path).isDirectory())
            throw new FileNotFoundException(path + " is no folder");
        return Reply.of(Arrays.stream(system.listStatus(path)).map(status -> status.getPath().getName()));
    }

    /** The hosts of the range's middle block. */
    private static Reply hosts(BlockLocation[] blocks) throws IOException {
        String[] hosts = blocks.length > 0 ? blocks[blocks.length / 2].getHosts() : new String[0];
        return Reply.of(Arrays.stream(hosts).filter(host -> !host.equals("localhost")));
    }

    private int open(String verb, Path path) throws IOException {
        FileSystem system = system(path);
        Handle handle = new Handle();
        handle.path = path;
        if (verb.equals("open")) {
            if (!system.getFileStatus(path).isDirectory()) handle.in = system.open(path);
        } else if (verb.equals("append") && system.exists(path)) {
            handle.out = system.append(path);
        } else {
            system.getFileStatus(path.getParent()); // Hadoop would bring back a folder that has been removed
            handle.out = system.create(path, false);
        }
        handles.put(++handleCount, handle);
        return handleCount;
    }

    private static Reply read(Handle handle, long offset, int size) throws IOException {
        if (handle.in == null) throw new IOException("it is not a file that is open for reading");
        if (offset >= 0 && offset != handle.in.getPos()) handle.in.seek(offset);
        return new Reply("done", 0, handle.in.readNBytes(size));
    }

    /** A small write is a journal's entry, which must outlive this process. */
    private static Reply write(Handle handle, byte[] bytes) throws IOException {
        if (handle.out == null) throw new IOException("it is not open for writing");
        handle.out.write(bytes);
        if (bytes.length < SMALL_WRITE && handle.out.hasCapability("hflush")) handle.out.hflush();
        return Reply.of(bytes.length);
    }

    private static void sync(Handle handle) throws IOException {
        if (handle.out != null && handle.out.hasCapability("hsync")) handle.out.hsync();
        handle.endWriting();
    }

    private boolean rename(Path from, Path to) throws IOException {
        checkCloses();
        for (Handle handle : handles.values()) {
            if (handle.path.equals(from)) handle.endWriting();
        }
        FileSystem system = system(from);
        if (system.rename(from, to)) return true;
        if (!system.exists(from) || !system.getFileStatus(to).isFile()) return false;
        URI target = to.toUri();
        FileContext.getFileContext(target, configuration).rename(from, to, Options.Rename.OVERWRITE);
        return true;
    }

    private void close(int number) {
        try {
            handles.remove(number).close();
        } catch (IOException failure) {
            failedClose = failure;
        }
    }

    @Override
    public void close() {
        for (Integer number : handles.keySet().toArray(new Integer[0])) close(number);
    }
}
