import java.io.File;
import java.nio.ByteBuffer;
import org.clfuse.ClfContext;
import org.clfuse.ClfModel;
import org.clfuse.ClfOptions;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;

/** Runs camera.json on a camera's RGBA frames. Nothing here is Android's, so it is tested on a desktop. */
public final class FrameClassifier implements AutoCloseable {
    private final ClfRunner runner;

    /** Throws a ClfException whose status is NO_DRIVER on a phone with no OpenCL. */
    public FrameClassifier(ClfModel.Source assets, File cacheDir) {
        ClfOptions options = new ClfOptions().cacheDir(cacheDir).precision(ClfOptions.Precision.F16);
        try (ClfContext context = ClfContext.create(options); ClfModel model = ClfModel.load("camera.json", assets)) {
            runner = ClfRunner.create(context, model, options); // It keeps both for as long as it needs them.
        }
    }

    /**
     * Returns the best class of a frame that is upright once turned clockwise by {@code rotationDegrees}: 0, 90,
     * 180 or 270. The first frame of each size and rotation compiles, so stay off the UI thread.
     */
    public int classify(ByteBuffer rgba, int width, int height, int rowStride, int pixelStride, int rotationDegrees) {
        // A quarter turn is a transpose and a flip. The strides transpose, and step over alpha and each row's padding.
        boolean isSideways = rotationDegrees % 180 != 0;
        long[] shape = {1, isSideways ? width : height, isSideways ? height : width, 3};
        long[] strides = {0, isSideways ? pixelStride : rowStride, isSideways ? rowStride : pixelStride, 1};
        runner.setInput("frame", Tensor.wrap(rgba, DataType.U8, shape, strides));
        // The graph flips an axis whose step is -1.
        long down = rotationDegrees == 180 || rotationDegrees == 270 ? -1 : 1;
        long across = rotationDegrees == 90 || rotationDegrees == 180 ? -1 : 1;
        runner.setInput("steps", Tensor.of(new long[] {down, across}, 2));
        runner.run();
        float[] scores = runner.output("scores").toFloatArray();
        int best = 0;
        for (int i = 1; i < scores.length; i++) {
            best = scores[i] > scores[best] ? i : best;
        }
        return best;
    }

    @Override
    public void close() {
        runner.close();
    }
}
