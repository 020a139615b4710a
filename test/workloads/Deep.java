/** Spends as many milliseconds of CPU time as it is told below thirteen calls of one method. */
public class Deep {
    static volatile int result;

    static int leaf(int seed) {
        for (int i = 0; i < 20_000; i++)
            seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    static int descend(int depth, int seed) {
        return depth == 0 ? leaf(seed) : descend(depth - 1, seed) + 1;
    }

    public static void main(String[] args) {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1_000_000;
        while (threads.getCurrentThreadCpuTime() < end)
            result = descend(12, result);
    }
}
