/**
 * Runs tensor graphs on OpenCL devices, as fused kernels made at run time.
 *
 * <pre>{@code
 * try (ClfContext context = ClfContext.create();
 *      ClfModel model = ClfModel.load(new File("dense.json"));
 *      ClfRunner runner = ClfRunner.create(context, model)) {
 *     runner.setInput("x", Tensor.of(new float[] {1, 2, 3}, 1, 3));
 *     runner.run();
 *     float[] y = runner.output("y").toFloatArray();
 * }
 * }</pre>
 *
 * <p>Contexts, models and runners hold native memory until they are closed. They may be closed in any order,
 * more than once, and from any thread: a call that is under way finishes first, and a later one throws
 * {@link IllegalStateException}. What the library refuses is a {@link org.clfuse.ClfException}. No argument may
 * be null unless it says so. Warnings go to the {@link java.util.logging.Logger} named {@code org.clfuse}.
 */
package org.clfuse;
