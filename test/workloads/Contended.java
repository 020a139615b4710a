/** Holds a monitor and a lock while other threads, each under its own name, wait. */
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

public class Contended {
    interface Wait {
        void run() throws InterruptedException;
    }

    static void start(String name, Wait wait) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                wait.run();
            } catch (InterruptedException stopped) {
                return;
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(10);
        }
    }

    static synchronized void pay() {
    }

    static synchronized void hold() throws Exception {
        ReentrantLock lock = new ReentrantLock();
        Object signal = new Object();

        lock.lock();
        start("monitor", Contended::pay);
        start("lock", lock::lock);
        start("queue", new LinkedBlockingQueue<String>()::take);
        start("condition", () -> {
            synchronized (signal) {
                signal.wait();
            }
        });
        start("sleep", () -> Thread.sleep(600000));
        Thread.sleep(500);
        System.out.println("ready");
        System.in.read();
    }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        hold();
    }
}
