/*
 * Classifies a photograph with an ImageNet model, such as tools/models/export_timm.py writes. With RUNS, it also times
 * that many runs, from a host input to a host output.
 *
 *     java -cp build/java/clfuse.jar examples/java/Classify.java resnet50.onnx photo.jpg [RUNS]
 */
import java.awt.Image;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import org.clfuse.ClfContext;
import org.clfuse.ClfModel;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.clfuse.TensorInfo;

public final class Classify {
    private static final float[] MEAN = {0.485f, 0.456f, 0.406f};
    private static final float[] STD = {0.229f, 0.224f, 0.225f};

    public static void main(String[] args) throws IOException {
        if (args.length < 2) {
            System.err.println("usage: Classify MODEL PHOTO [RUNS]");
            System.exit(2);
        }
        try (ClfContext context = ClfContext.create();
             ClfModel model = ClfModel.load(new File(args[0]));
             ClfRunner runner = ClfRunner.create(context, model)) {
            TensorInfo input = model.inputs().get(0);
            String output = model.outputs().get(0).name();
            runner.setInput(input.name(), pixels(new File(args[1]), (int) input.shape()[2]));
            runner.run();
            printBest(runner.output(output).toFloatArray(), labels(model));
            if (args.length > 2) {
                printTime(runner, output, Integer.parseInt(args[2]));
            }
        }
    }

    /** The photograph's middle square, scaled and normalised, with channels first. */
    private static Tensor pixels(File file, int size) throws IOException {
        BufferedImage photo = ImageIO.read(file);
        if (photo == null) {
            throw new IOException(file + " is not an image");
        }
        int side = Math.min(photo.getWidth(), photo.getHeight());
        Image square = photo.getSubimage((photo.getWidth() - side) / 2, (photo.getHeight() - side) / 2, side, side);
        BufferedImage small = new BufferedImage(size, size, BufferedImage.TYPE_INT_RGB);
        small.getGraphics().drawImage(square.getScaledInstance(size, size, Image.SCALE_AREA_AVERAGING), 0, 0, null);

        Tensor tensor = Tensor.allocate(DataType.F32, 1, 3, size, size);
        FloatBuffer values = tensor.buffer().asFloatBuffer();
        for (int channel = 0; channel < 3; channel++) {
            for (int rgb : small.getRGB(0, 0, size, size, null, 0, size)) {
                values.put(((rgb >> (16 - 8 * channel) & 255) / 255f - MEAN[channel]) / STD[channel]);
            }
        }
        return tensor;
    }

    /** The strings in the JSON array that the model keeps under "labels". */
    private static List<String> labels(ClfModel model) {
        List<String> labels = new ArrayList<>();
        Matcher string = Pattern.compile("\"((?:[^\"\\\\]|\\\\.)*)\"").matcher(String.valueOf(model.metadata("labels")));
        while (string.find()) {
            labels.add(string.group(1));
        }
        return labels;
    }

    private static void printBest(float[] scores, List<String> labels) {
        double sum = IntStream.range(0, scores.length).mapToDouble(i -> Math.exp(scores[i])).sum();
        IntStream.range(0, scores.length).boxed().sorted((a, b) -> Float.compare(scores[b], scores[a])).limit(5)
            .forEach(i -> System.out.printf(Locale.ROOT, "%5.1f%% %s%n", 100 * Math.exp(scores[i]) / sum,
                                            i < labels.size() ? labels.get(i) : "class " + i));
    }

    private static void printTime(ClfRunner runner, String output, int runs) {
        long[] times = new long[runs];
        for (int i = 0; i < runs; i++) {
            long start = System.nanoTime();
            runner.run();
            runner.output(output).toFloatArray();
            times[i] = System.nanoTime() - start;
        }
        Arrays.sort(times);
        System.out.printf(Locale.ROOT, "median_ms %.3f%n", (times[(runs - 1) / 2] + times[runs / 2]) / 2e6);
    }
}
