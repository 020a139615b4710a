import java.io.BufferedReader;
import java.io.InputStreamReader;
import javax.tools.ToolProvider;

/** Runs javac on its arguments again and again, for as many seconds as each line of input says. */
public final class Compile {
    private Compile() {
    }

    public static void main(String[] args) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            long until = System.nanoTime() + (long) (Double.parseDouble(order) * 1e9);
            while (System.nanoTime() < until) {
                if (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) != 0) {
                    System.exit(1);
                }
            }
            System.out.println("ready");
        }
    }
}
