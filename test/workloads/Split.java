/** Spends 60, 30 and 10% of each 2.5 seconds in three methods, as split.c does, and never ends. */
public class Split {
    static int result;

    static void burn(long milliseconds) {
        long start = System.nanoTime();
        while (System.nanoTime() - start < milliseconds * 1_000_000) {
            for (int i = 0; i < 1_000_000; i++)
                result = result * 31 + (result >> 7) + i;
        }
    }

    static void sixty() { burn(1500); }
    static void thirty() { burn(750); }
    static void ten() { burn(250); }

    public static void main(String[] args) {
        while (true) {
            sixty();
            thirty();
            ten();
        }
    }
}
