package sparkl;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** Messages to and from a sparkl process, as bindings/spark/wire.h describes them. */
final class Wire {
    static final byte[] NOTHING = new byte[0];

    private final DataInputStream in;
    private final DataOutputStream out;

    Wire(InputStream in, OutputStream out) {
        this.in = new DataInputStream(new BufferedInputStream(in, 1 << 16));
        this.out = new DataOutputStream(new BufferedOutputStream(out, 1 << 16));
    }

    /** A sequence of fields, taken in order. */
    static class Fields {
        private final ByteBuffer rest;

        Fields(byte[] bytes) {
            rest = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        }

        boolean hasMore() {
            return rest.hasRemaining();
        }

        byte[] bytes() {
            byte[] field = new byte[rest.getInt()];
            rest.get(field);
            return field;
        }

        String text() {
            return new String(bytes(), StandardCharsets.UTF_8);
        }

        long number() {
            rest.getInt();
            return rest.getLong();
        }

        int count() {
            return Math.toIntExact(number());
        }
    }

    static final class Message extends Fields {
        final String verb;

        Message(byte[] bytes) {
            super(bytes);
            verb = text();
        }
    }

    Message receive() throws IOException {
        byte[] bytes = new byte[Integer.reverseBytes(in.readInt())];
        in.readFully(bytes);
        return new Message(bytes);
    }

    /** Each field is a string, a number, a boolean or bytes. The first is the verb. */
    void send(Object... fields) throws IOException {
        byte[][] encoded = new byte[fields.length][];
        int size = 0;
        for (int i = 0; i < fields.length; i++) {
            encoded[i] = encode(fields[i]);
            size = Math.addExact(size, 4 + encoded[i].length);
        }
        out.writeInt(Integer.reverseBytes(size));
        for (byte[] field : encoded) {
            out.writeInt(Integer.reverseBytes(field.length));
            out.write(field);
        }
        out.flush();
    }

    static byte[] words(long... numbers) {
        ByteBuffer bytes = ByteBuffer.allocate(8 * numbers.length).order(ByteOrder.LITTLE_ENDIAN);
        for (long number : numbers) bytes.putLong(number);
        return bytes.array();
    }

    private static byte[] encode(Object field) {
        if (field instanceof byte[] bytes) return bytes;
        if (field instanceof Number number) return words(number.longValue());
        if (field instanceof Boolean truth) return words(truth ? 1 : 0);
        return field.toString().getBytes(StandardCharsets.UTF_8);
    }
}
