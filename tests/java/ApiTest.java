import static org.junit.Assert.assertEquals;

import java.io.File;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.clfuse.Clfuse;
import org.junit.Test;

/** Holds the jar's public API to tests/java/api.txt. A line may be added there, but never changed or removed. */
public class ApiTest {
    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }

    private static void describe(Class<?> type, Set<String> lines) {
        String name = type.getName();
        lines.add(name + ": " + Modifier.toString(type.getModifiers()));
        if (type.getSuperclass() != null && type.getSuperclass() != Object.class) {
            lines.add(name + ": extends " + type.getSuperclass().getName());
        }
        for (Class<?> implemented : type.getInterfaces()) {
            lines.add(name + ": implements " + implemented.getName());
        }
        List<Member> members = new ArrayList<>(Arrays.asList(type.getDeclaredFields()));
        members.addAll(Arrays.asList(type.getDeclaredConstructors()));
        members.addAll(Arrays.asList(type.getDeclaredMethods()));
        for (Member member : members) {
            if (isVisible(member.getModifiers()) && !member.isSynthetic()) {
                String text = member instanceof Field ? ((Field) member).toGenericString()
                                                      : ((java.lang.reflect.Executable) member).toGenericString();
                lines.add(name + ": " + text.replace(name + ".", "").replace("synchronized ", ""));
            }
        }
    }

    @Test
    public void matchesTheList() throws Exception {
        Set<String> lines = new TreeSet<>();
        File path = new File(Clfuse.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        try (JarFile jar = new JarFile(path)) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                if (entry.getName().endsWith(".class")) {
                    Class<?> type = Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
                    if (isVisible(type.getModifiers())) {
                        describe(type, lines);
                    }
                }
            }
        }
        List<String> found = new ArrayList<>();
        lines.forEach(line -> found.add(line.replace("org.clfuse.", "").replace("java.lang.", "")));
        Path copy = Files.write(new File(path.getParent(), "api.txt").toPath(), found);
        assertEquals("compare with " + copy, Files.readAllLines(Paths.get("tests/java/api.txt")), found);
    }
}
