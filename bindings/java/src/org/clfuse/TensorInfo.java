package org.clfuse;

import java.util.Arrays;

/** What a model declares about an input or an output. It may be silent about an output's type and shape. */
public final class TensorInfo {
    private final String name;
    private final DataType dataType;
    private final long[] shape;
    private final String[] dimensionNames;

    TensorInfo(long model, int side, int index) {
        name = Utf8.decode(Native.modelName(model, side, index));
        int type = Native.modelType(model, side, index);
        dataType = type < 0 ? null : DataType.values()[type];
        int rank = Native.modelRank(model, side, index);
        shape = rank < 0 ? null : new long[rank];
        dimensionNames = new String[Math.max(rank, 0)];
        for (int axis = 0; axis < rank; axis++) {
            shape[axis] = Native.modelDim(model, side, index, axis);
            dimensionNames[axis] = Utf8.decode(Native.modelDimName(model, side, index, axis));
        }
    }

    /** Returns the name to bind it by. */
    public String name() {
        return name;
    }

    /** Returns the type, or null if it is not declared. */
    public DataType dataType() {
        return dataType;
    }

    /** Returns the shape, or null if it is not declared. An extent that is bound at run time is -1. */
    public long[] shape() {
        return shape == null ? null : shape.clone();
    }

    /** Returns the name of an axis of {@link #shape()}, such as "batch", or null if it has none. */
    public String dimensionName(int axis) {
        return dimensionNames[axis];
    }

    @Override
    public String toString() {
        return name + (dataType == null ? "" : " " + dataType) + (shape == null ? "" : Arrays.toString(shape));
    }
}
