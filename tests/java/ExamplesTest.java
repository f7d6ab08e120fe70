import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import javax.imageio.ImageIO;
import org.clfuse.ClfModel;
import org.junit.Test;

public class ExamplesTest extends Fixture {
    /** RGBA with padded rows, but no padding after the last, as cameras give it. */
    private static ByteBuffer frame(int width, int height, int rowStride, int channel) {
        ByteBuffer pixels = direct((height - 1) * rowStride + 4 * width);
        for (int at = 0; at < pixels.capacity(); at++) {
            boolean isColour = at % rowStride < 4 * width && at % 4 != 3;
            pixels.put(at, (byte) (!isColour ? 255 : at % 4 == channel ? 140 : 130));
        }
        return pixels.asReadOnlyBuffer();
    }

    @Test
    public void classifiesCameraFrames() throws IOException {
        ClfModel.Source assets = name -> ByteBuffer.wrap(Files.readAllBytes(Paths.get("examples/android", name)));
        try (FrameClassifier classifier = new FrameClassifier(assets, folder.newFolder())) {
            for (int channel = 0; channel < 3; channel++) {
                assertEquals(channel, classifier.classify(frame(40, 30, 256, channel), 40, 30, 256, 4, 0));
            }
        }
    }

    @Test
    public void turnsCameraFramesUpright() throws IOException {
        // This network looks only at the top left corner.
        String graph = new String(Files.readAllBytes(Paths.get("examples/android/camera.json")), "UTF-8")
            .replace("\"GlobalAveragePool\",", "'AveragePool', 'attrs': {'kernel_shape': [8, 8], 'strides': [224, 224]},");
        try (FrameClassifier classifier = new FrameClassifier(name -> json(graph), folder.newFolder())) {
            int[][] corners = {{0, 0}, {0, 20}, {30, 20}, {30, 0}}; // The x and y of what each turn brings there.
            for (int turns = 0; turns < 4; turns++) {
                ByteBuffer pixels = direct(30 * 256).put(frame(40, 30, 256, 0));
                for (int at = 0; at < 100; at++) {
                    pixels.put((corners[turns][1] + at / 10) * 256 + (corners[turns][0] + at % 10) * 4 + 2, (byte) 250);
                }
                pixels.clear();
                assertEquals(2, classifier.classify(pixels, 40, 30, 256, 4, 90 * turns));
                assertEquals(0, classifier.classify(pixels, 40, 30, 256, 4, 90 * ((turns + 1) % 4)));
            }
        }
    }

    @Test
    public void classifiesAPhotograph() throws IOException {
        File graph = folder.newFile("colours.json");
        Files.write(graph.toPath(), json("{'inputs': [{'name': 'image', 'shape': ['batch', 3, 8, 8]}],"
            + "'metadata': {'labels': '[\\'red\\', \\'green, leaf\\', \\'blue\\']'}, 'outputs': ['y'],"
            + "'nodes': [{'op': 'GlobalAveragePool', 'inputs': ['image'], 'outputs': ['y']}]}").array());
        BufferedImage photo = new BufferedImage(90, 20, BufferedImage.TYPE_INT_RGB);
        for (int at = 0; at < 90 * 20; at++) { // The crop keeps only the green middle.
            photo.setRGB(at % 90, at / 90, Math.abs(at % 90 - 45) < 15 ? 0x00ff00 : 0xff0000);
        }
        File file = folder.newFile("photo.png");
        ImageIO.write(photo, "png", file);
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        PrintStream out = System.out;
        System.setOut(new PrintStream(printed, true));
        try {
            Classify.main(new String[] {graph.getPath(), file.getPath(), "2"});
        } finally {
            System.setOut(out);
        }
        assertTrue(printed.toString(), printed.toString().matches("(?s)[^\n]*% green, leaf\n.*median_ms .*"));
    }
}
