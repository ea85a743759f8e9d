package org.junit.runner;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.Collections;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.internal.RealSystem;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/**
 * Runs JUnit 4's console with a listener that records each result. The class is in JUnit's own package, because the
 * method that reads the console's arguments is not public.
 */
public class ShearpinJUnit4 extends RunListener {
    private final PrintStream recording;
    private final Set<Description> reported = Collections.newSetFromMap(new ConcurrentHashMap<Description, Boolean>());

    ShearpinJUnit4(String path) throws IOException {
        recording = new PrintStream(new FileOutputStream(path), true, "UTF-8");
        recording.println("{\"kind\":\"start\",\"path\":" + quote(System.getProperty("user.dir")) + "}");
    }

    public static void main(String[] arguments) throws IOException {
        JUnitCore core = new JUnitCore();
        core.addListener(new ShearpinJUnit4(System.clearProperty("shearpin.recording")));
        System.exit(core.runMain(new RealSystem(), arguments).wasSuccessful() ? 0 : 1);
    }

    /** The shim runs this first, to learn whether its `java` can load what its `javac` made. */
    public static class CanLoad {
        public static void main(String[] arguments) {
            JUnitCommandLineParseResult.parse(arguments);
        }
    }

    @Override
    public void testFailure(Failure failure) {
        record(failure.getDescription(), "failed", failure.getTrace());
    }

    @Override
    public void testAssumptionFailure(Failure failure) {
        record(failure.getDescription(), "skipped", "");
    }

    @Override
    public void testIgnored(Description test) {
        record(test, "skipped", "");
    }

    @Override
    public void testFinished(Description test) {
        record(test, "passed", "");
        reported.remove(test);
    }

    @Override
    public void testRunFinished(Result result) {
        recording.println("{\"kind\":\"end\"}");
    }

    /** Records a test's first outcome. JUnit also reports a test as finished after it has failed. */
    private void record(Description test, String status, String trace) {
        if (reported.add(test)) {
            String method = test.getMethodName() == null ? "" : test.getMethodName();
            recording.println("{\"kind\":\"test\",\"file\":" + quote(test.getClassName()) + ",\"name\":" + quote(method)
                    + ",\"status\":\"" + status + "\",\"trace\":" + quote(trace) + "}");
        }
    }

    private static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char character : text.substring(0, Math.min(text.length(), 20000)).toCharArray()) {
            if (character < ' ' || character == '"' || character == '\\') {
                quoted.append(String.format("\\u%04x", (int) character));
            } else {
                quoted.append(character);
            }
        }
        return quoted.append('"').toString();
    }
}
