import java.io.BufferedReader;
import java.io.FileWriter;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

/**
 * Runs orders such as "checkout 0.5": a method's name, and seconds of CPU time. Who calls whom is
 * plain from the source. Where that is not enough, it appends "0 START END CALLS" to "spans".
 */
public final class Till {
    static final int DEPTH = Integer.getInteger("depth", 150);
    static final List<String> SPANS = new ArrayList<>();
    static final Item[] ITEMS = {new Apple(), new Bread(), new Cheese()};
    static final long[] SHELF = new long[512];
    static final Object[] KEPT = new Object[1 << 16];
    static long sum = 1;
    static long random = 1;
    static int made;

    private Till() {
    }

    static long scan(long turns) {
        long x = sum;
        for (long turn = 0; turn < turns; turn++) {
            x = x * x + turn;
        }
        return x;
    }

    static long price(long turns) {
        long x = sum;
        for (long turn = 0; turn < turns; turn++) {
            x = x * x + turn;
        }
        return x;
    }

    static long pack(long turns) {
        long x = sum;
        for (long turn = 0; turn < turns; turn++) {
            x = x * x + turn;
        }
        return x;
    }

    static void checkout() {
        random = random * 48271 % 2147483647;
        if (random % 10 < 5) {
            sum += scan(20000);
        } else if (random % 10 < 8) {
            sum += price(20000);
        } else {
            sum += pack(20000);
        }
    }

    interface Item {
        long weigh(int count);
    }

    static final class Apple implements Item {
        public long weigh(int count) {
            return count < 2 ? 1 : weigh(count - 1) + weigh(count - 2);
        }
    }

    static final class Bread implements Item {
        public long weigh(int count) {
            System.arraycopy(SHELF, 0, SHELF, 256, 20 * count);
            return count;
        }
    }

    static final class Cheese implements Item {
        public long weigh(int count) {
            return ITEMS[count & 1].weigh(count);
        }
    }

    /** Much of its time is in prologues, epilogues and stubs. */
    static void hurry() {
        for (int turn = 0; turn < 3000; turn++) {
            sum += ITEMS[turn % 3].weigh(turn % 5);
        }
    }

    static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
            return;
        }
        checkout();
    }

    static void größe() {
        LongUnaryOperator step = turns -> scan(turns);
        sum += step.applyAsLong(20000);
    }

    static native void relay();

    static void calledBack() {
        sum += price(20000);
    }

    static void cross() {
        relay();
    }

    static void allocate() {
        for (int turn = 0; turn < 1000; turn++) {
            random = random * 48271 % 2147483647;
            KEPT[(int) (random % KEPT.length)] = new long[turn % 50];
        }
    }

    /** Its copies are named Made100001 and so on, and take each other's addresses. */
    public static final class Made100000 implements LongUnaryOperator {
        public long applyAsLong(long turns) {
            long x = turns;
            for (long turn = 0; turn < turns; turn++) {
                x = x * x + turn;
            }
            return x;
        }
    }

    static final class Maker extends ClassLoader {
        Class<?> copy(String name) throws IOException {
            byte[] bytes = Files.readAllBytes(Paths.get("Till$Made100000.class"));
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            bytes = text.replace("Made100000", name).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Each class lives for some milliseconds. Every other one is unloaded at once. */
    static void make() throws Exception {
        String name = "Made" + (100001 + made++ % 3);
        LongUnaryOperator copy =
            (LongUnaryOperator) new Maker().copy(name).getConstructor().newInstance();
        long start = System.nanoTime();
        while (System.nanoTime() < start + (made % 8 == 0 ? 90 : 6) * 1000000L) {
            sum += copy.applyAsLong(2000);
        }
        SPANS.add("0 " + start + " " + System.nanoTime() + " " + name);
        copy = null;
        if (made % 4 != 0) {
            System.gc();
        }
    }

    static class Coupon {
        long worth() {
            return pack(2000);
        }
    }

    static long redeem(Coupon coupon, int turns) throws Exception {
        long total = 0;
        for (int turn = 0; turn < turns; turn++) {
            total += coupon.worth();
            if (turn == turns - 1 && turns > 1000) {
                total += linger();
            }
        }
        return total;
    }

    /** A new subclass has the compiled callers deoptimised, while they wait for this. */
    static long linger() throws Exception {
        Class.forName("Till$Voucher");
        return scan(100000000);
    }

    static final class Voucher extends Coupon {
        long worth() {
            return 0;
        }
    }

    static void deoptimise() throws Exception {
        sum += redeem(new Coupon(), made++ % 100 == 99 ? 1001 : 100);
    }

    static void serve() {
        for (int turn = 0; turn < 20; turn++) {
            sum += scan(20000);
            Thread.yield();
        }
    }

    /** In a virtual thread, where there are such. */
    static void takeTurns() throws Exception {
        Runnable task = Till::serve;
        Thread thread;
        try {
            thread = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, task);
        } catch (NoSuchMethodException e) {
            thread = new Thread(task);
            thread.start();
        }
        thread.join();
    }

    static void doze() throws InterruptedException {
        Thread.sleep(50);
    }

    static void work(String name) throws Exception {
        switch (name) {
            case "checkout": checkout(); break;
            case "hurry": hurry(); break;
            case "descend": descend(DEPTH); break;
            case "lambda": größe(); break;
            case "cross": cross(); break;
            case "allocate": allocate(); break;
            case "make": make(); break;
            case "deoptimise": deoptimise(); break;
            case "take_turns": takeTurns(); break;
            default: doze();
        }
    }

    /** What runs in other threads, or not at all, goes by the clock. */
    static long time(String name) {
        return name.equals("doze") || name.equals("take_turns") ? System.nanoTime()
            : ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void obey(String name, double seconds) throws Exception {
        for (long until = time(name) + (long) (seconds * 1e9); time(name) < until;) {
            for (int turn = 0; turn < (name.equals("doze") ? 1 : 8); turn++) {
                work(name);
            }
        }
        if (!SPANS.isEmpty()) {
            try (PrintWriter out = new PrintWriter(new FileWriter("spans", true))) {
                SPANS.forEach(out::println);
            }
            SPANS.clear();
        }
    }

    public static void main(String[] args) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        if (Files.exists(Paths.get("bridge.so"))) {
            System.load(Paths.get("bridge.so").toAbsolutePath().toString());
        }
        if (args.length > 0) {
            obey(args[0], Double.parseDouble(args[1]));
            return;
        }
        System.out.println("ready");
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            obey(order.split(" ")[0], Double.parseDouble(order.split(" ")[1]));
            System.out.println("ready");
        }
    }
}
