/** Spends its time in one compiled method, from when it says "ready" until its input ends. */
public class Hot {
    static volatile int result;

    static int hotLoop(int seed) {
        for (int i = 0; i < 100_000; i++)
            seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    static void spin() {
        while (true)
            result = hotLoop(result);
    }

    public static void main(String[] args) throws Exception {
        Thread thread = new Thread(Hot::spin, "hot");
        thread.setDaemon(true);
        thread.start();
        System.out.println("ready");
        System.in.read();
    }
}
