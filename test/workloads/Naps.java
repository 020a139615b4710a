/** Says "ready", waits for the end of its input, and sleeps 100 times. */
public class Naps {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 100; i++)
            Thread.sleep(1);
    }
}
