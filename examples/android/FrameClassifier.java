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

    /** Returns the best class. The first frame of each size compiles, so stay off the UI thread. */
    public int classify(ByteBuffer rgba, int width, int height, int rowStride, int pixelStride) {
        long[] shape = {1, height, width, 3};
        long[] strides = {0, rowStride, pixelStride, 1}; // They step over alpha, and over each row's padding.
        runner.setInput("frame", Tensor.wrap(rgba, DataType.U8, shape, strides));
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
