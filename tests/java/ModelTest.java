import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.clfuse.ClfException;
import org.clfuse.ClfModel;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.clfuse.TensorInfo;
import org.junit.Test;

public class ModelTest extends Fixture {
    private static final String SCALED = "{'inputs': [{'name': 'x', 'shape': [2]}], 'weights': 'w.safetensors',"
        + "'nodes': [{'op': 'Mul', 'inputs': ['x', 'w'], 'outputs': ['y']}], 'outputs': ['y']}";

    private static ByteBuffer weights() {
        ByteBuffer header = json("{'w': {'dtype': 'F32', 'shape': [2], 'data_offsets': [0, 8]}}");
        ByteBuffer file = ByteBuffer.allocate(16 + header.remaining()).order(ByteOrder.LITTLE_ENDIAN);
        file.putLong(header.remaining()).put(header).putFloat(2).putFloat(3).flip();
        return file;
    }

    @Test
    public void describesWhatIsDeclared() {
        TensorInfo x = model.inputs().get(0);
        assertEquals("[x F32[-1, 3]]", model.inputs().toString());
        assertEquals(DataType.F32, x.dataType());
        assertArrayEquals(new long[] {-1, 3}, x.shape());
        assertEquals("batch", x.dimensionName(0));
        assertNull(x.dimensionName(1));
        TensorInfo y = model.outputs().get(0);
        assertEquals("y", y.name());
        assertNull(y.dataType());
        assertNull(y.shape());
        assertTrue(model.metadata("about").startsWith("relu"));
        assertNull(model.metadata("absent"));
    }

    @Test
    public void loadsFromTheMiddleOfAMappedFile() throws IOException {
        byte[] graph = Files.readAllBytes(DENSE.toPath());
        Path archive = folder.newFile().toPath();
        Files.write(archive, ByteBuffer.allocate(graph.length + 9).put(new byte[3]).put(graph).array());
        try (FileChannel channel = FileChannel.open(archive)) {
            ByteBuffer mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
            mapped.position(3).limit(3 + graph.length);
            try (ClfModel loaded = ClfModel.load(mapped); ClfRunner dense = ClfRunner.create(context, loaded)) {
                assertEquals(3, mapped.position());
                assertRunsDense(dense);
            }
        }
    }

    @Test
    public void keepsBuffersUntilTheLastRunnerIsClosed() {
        List<WeakReference<ByteBuffer>> given = new ArrayList<>();
        ClfModel loaded = ClfModel.load("m.json", name -> {
            ByteBuffer bytes = name.equals("m.json") ? json(SCALED) : name.equals("w.safetensors") ? weights() : null;
            if (bytes == null) {
                return null;
            }
            ByteBuffer file = direct(bytes.remaining()).put(bytes);
            file.flip();
            given.add(new WeakReference<>(file));
            return file;
        });
        ClfRunner scaled = ClfRunner.create(context, loaded);
        loaded.close();
        System.gc();
        assertEquals(2, given.stream().filter(file -> file.get() != null).count());
        scaled.setInput("x", Tensor.of(new float[] {5, 7}, 2));
        scaled.run();
        assertArrayEquals(new float[] {10, 21}, scaled.output("y").toFloatArray(), 0);
        scaled.close();
        System.gc();
        assertEquals(0, given.stream().filter(file -> file.get() != null).count());
    }

    @Test
    public void passesOnASourcesFailure() {
        IOException missing = new FileNotFoundException();
        ClfException refusal = assertRefused("w.safetensors", () -> ClfModel.load("m.json", name -> {
            if (name.equals("m.json")) {
                return json(SCALED);
            }
            throw missing;
        }));
        assertSame(missing, refusal.getCause());
        assertSays(ArithmeticException.class, "mine", () -> ClfModel.load("m.json", name -> {
            throw new ArithmeticException("mine");
        }));
    }

    @Test
    public void refusesBadFilesInTheLibrarysWords() {
        assertRefused("absent.json", () -> ClfModel.load(new File("absent.json")));
        assertRefused("empty", () -> ClfModel.load(direct(0)));
        assertRefused("model", () -> ClfModel.load(json("{'inputs': [,]}")));
    }

    @Test
    public void takesNamesInAnyScript() throws IOException {
        String name = "größe 入力 😀";
        File file = new File(folder.newFolder(name), name + ".json");
        Files.write(file.toPath(), json(("{'metadata': {'@': '@'}, 'inputs': [{'name': '@', 'shape': ['@']}],"
            + "'nodes': [{'op': 'Neg', 'inputs': ['@'], 'outputs': ['-@']}], 'outputs': ['-@']}")
            .replace("@", name)).array());
        try (ClfModel loaded = ClfModel.load(file); ClfRunner negate = ClfRunner.create(context, loaded)) {
            assertEquals(name, loaded.inputs().get(0).name());
            assertEquals(name, loaded.inputs().get(0).dimensionName(0));
            assertEquals(name, loaded.metadata(name));
            negate.setInput(name, Tensor.of(new float[] {4}, 1));
            negate.run();
            assertArrayEquals(new float[] {-4}, negate.output("-" + name).toFloatArray(), 0);
            assertTrue(negate.report(ClfRunner.Report.PLAN).contains(name));
            assertRefused("\"😺\"", () -> negate.output("😺"));
        }
    }

    @Test
    public void refusesTextThatCWouldMisread() {
        assertSays(IllegalArgumentException.class, "NUL", () -> runner.setInput("x\0y", X));
        assertSays(IllegalArgumentException.class, "surrogate", () -> runner.setInput("x\ud800", X));
    }
}
