import java.util.concurrent.Phaser;

/** Two threads take two monitors in opposite orders, in a JVM that has unloaded classes. */
public class Bank {
    static final Object accounts = new Object();
    static final Object ledger = new Object();
    static final Phaser bothHoldOne = new Phaser(2);

    static void take_both(Object first, Object second) {
        synchronized (first) {
            bothHoldOne.arriveAndAwaitAdvance();
            synchronized (second) {
                System.exit(1);
            }
        }
    }

    static void transfer() {
        take_both(accounts, ledger);
    }

    static void audit() {
        take_both(ledger, accounts);
    }

    public static class Passing {}

    static void loadAndDropClass() throws Exception {
        java.net.URL[] path = {Bank.class.getProtectionDomain().getCodeSource().getLocation()};
        try (java.net.URLClassLoader loader = new java.net.URLClassLoader(path, null)) {
            loader.loadClass("Bank$Passing");
        }
    }

    public static void main(String[] args) throws Exception {
        loadAndDropClass();
        System.gc();
        new Thread(Bank::transfer, "transfer").start();
        new Thread(Bank::audit, "audit").start();
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }
}
