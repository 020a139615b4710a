/** Four threads share one monitor, and each holds it for a while. A pool beside them is idle. */
public class Ledger {
    static final int HELD_MS = 50;

    static synchronized void post() throws InterruptedException {
        Thread.sleep(HELD_MS);
    }

    static void serve() {
        try {
            while (true) {
                post();
                Thread.sleep(1);
            }
        } catch (InterruptedException ended) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] args) {
        java.util.concurrent.ExecutorService pool = java.util.concurrent.Executors.newFixedThreadPool(20);
        for (int i = 0; i < 20; i++) {
            pool.submit(() -> { });
        }
        for (int i = 0; i < 4; i++) {
            new Thread(Ledger::serve).start();
        }
        System.out.println("ready");
    }
}
