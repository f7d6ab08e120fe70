import android.content.Context;
import android.content.res.AssetFileDescriptor;
import android.util.Log;
import androidx.camera.core.ImageAnalysis;
import androidx.camera.core.ImageProxy;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * Feeds a FrameClassifier from a CameraX ImageAnalysis that was built with
 * {@code setOutputImageFormat(ImageAnalysis.OUTPUT_IMAGE_FORMAT_RGBA_8888)}.
 */
public final class CameraAnalyzer implements ImageAnalysis.Analyzer, AutoCloseable {
    private final FrameClassifier classifier;

    public CameraAnalyzer(Context app) {
        classifier = new FrameClassifier(name -> mapAsset(app, name), app.getCodeCacheDir());
    }

    /** The asset must be stored uncompressed: list its extension under noCompress in build.gradle. */
    private static ByteBuffer mapAsset(Context app, String name) throws IOException {
        try (AssetFileDescriptor asset = app.getAssets().openFd(name);
             FileInputStream archive = new FileInputStream(asset.getFileDescriptor())) {
            return archive.getChannel().map(FileChannel.MapMode.READ_ONLY, asset.getStartOffset(), asset.getLength());
        }
    }

    @Override
    public void analyze(ImageProxy image) {
        try (ImageProxy frame = image) {
            ImageProxy.PlaneProxy plane = frame.getPlanes()[0];
            int best = classifier.classify(plane.getBuffer(), frame.getWidth(), frame.getHeight(),
                                           plane.getRowStride(), plane.getPixelStride(),
                                           frame.getImageInfo().getRotationDegrees());
            Log.i("clfuse", "class " + best);
        }
    }

    @Override
    public void close() {
        classifier.close();
    }
}
