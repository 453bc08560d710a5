"""Models and inputs of every kind give the host's results."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from networks import convolutions, perceptron
from onnx import numpy_helper
from onnx_models import assert_same, by_onnx_runtime, onnxruntime, save
from onnx_networks import encoder, encoder_feed, integers, reals, segmenter
from sessions import assert_as_host, assigned, left, run, with_hone

CLAIMS = pytest.mark.parametrize("claim", ["gains", "all"])
LATE = "planned for the inputs of this call"


def test_a_new_length_needs_no_new_plan(log):
    session = with_hone(path := encoder(), alone=True)
    log()
    assert_as_host(session, path, *(encoder_feed(*sizes) for sizes in [(1, 1), (2, 7), (3, 40), (2, 7), (1, 33)]))
    assert LATE not in log()


def test_a_new_image_size_needs_no_new_plan(log):
    session = with_hone(path := segmenter(), alone=True)
    assert_as_host(session, path, *({"x": reals(*sizes)} for sizes in [(1, 3, 16, 16), (2, 3, 31, 20), (1, 3, 8, 97)]))
    assert LATE not in log()


def test_sizes_have_no_upper_end():
    session = with_hone(path := save("float[n, 2] x", "y = MatMul (x, w)", {"w": reals(2, 2)}), alone=True)
    assert_as_host(session, path, {"x": reals(3_000_000, 2)})


def test_more_sizes_than_are_kept():
    session = with_hone(path := perceptron(), alone=True)
    assert_as_host(session, path, *({"x": reals(1, tokens, 256)} for tokens in [*range(1, 140), 1]))


def test_one_name_for_every_axis(log):
    session = with_hone(path := convolutions("N, 3, N, N"), alone=True)
    assert_as_host(session, path, {"x": reals(2, 3, 9, 14)})
    assert LATE not in log()


@pytest.mark.parametrize("second", ["batch", "other", "?"])
def test_a_size_of_one_broadcasts_whatever_its_name(second):
    path = perceptron(f"float[batch, 256] x, float[{second}, 256] z", "h = Add (x, z)")
    session = with_hone(path, alone=True)
    assert_as_host(
        session, path, *({"x": reals(x, 256), "z": reals(z, 256)} for x, z in [(3, 3), (3, 1), (1, 5), (3, 1)])
    )
    with pytest.raises(Exception, match="hone: Add 'h'.*do not broadcast"):
        session.run(None, {"x": reals(3, 256), "z": reals(2, 256)})
    assert_as_host(session, path, {"x": reals(2, 256), "z": reals(2, 256)})


def test_calls_that_break_the_forecast_alike_share_a_plan(log):
    session = with_hone(path := perceptron("float[batch, 256] x, float[batch, 256] z", "h = Add (x, z)"), alone=True)
    assert_as_host(session, path, *({"x": reals(rows, 256), "z": reals(1, 256)} for rows in (3, 4, 70)))
    assert log().count(LATE) == 1


@pytest.mark.parametrize(
    "body",
    [
        "m = MatMul (x, w)  y = Add (m, z)",
        "m = MatMul (x, w)  s = ReduceMax <axes = [1]> (z)  y = Mul (m, s)",
        "m = MatMul (x, w)  s = Shape (z)  y = Expand (m, s)",
        "m = MatMul (x, w)  a = Add (m, z)  s = Shape (a)  y = ConstantOfShape (s)",
        "s = Shape (x)  c = ConstantOfShape <value = float[1] {1}> (s)  m = MatMul (c, w)  y = Mul (m, z)",
        "s = Shape <end = 1> (x)  p = Slice (table, zero, s)  m = MatMul (p, w)  y = Mul (m, z)",
        "u = Unsqueeze (x, middle)  m = MatMul (u, three)  v = Unsqueeze (z, middle)  y = Add (m, v)",
    ],
)
def test_the_packed_weights_serve_whatever_a_broadcast_changes(body):
    weights = {"w": reals(256, 256), "table": reals(90, 256), "three": reals(3, 256, 256)}
    path = save("float[a, 256] x, float[b, 256] z", body, weights | integers(zero=[0], middle=[1, 2]))
    feeds = ({"x": reals(a, 256), "z": reals(b, 256)} for a, b in [(3, 3), (3, 1), (1, 5), (1, 1)])
    assert_as_host(with_hone(path, alone=True, claim="all"), path, *feeds)


@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool"])
def test_a_window_that_is_larger_than_its_image(pool):
    body = f"c = Conv (x, w)  y = {pool} <kernel_shape = [7, 7], strides = [7, 7]> (c)"
    session = with_hone(path := save("float[1, 2, height, width] x", body, {"w": reals(2, 2, 1, 1)}), alone=True)
    assert_as_host(session, path, {"x": reals(1, 2, 4, 4)}, {"x": reals(1, 2, 15, 4)})


def test_a_backward_slice_from_before_the_start():
    body = "s = Shape (z)  start = Neg (s)  y = Slice (x, start, far, zero, back)"
    path = save("float[a] x, float[b] z", body, integers(far=[-(2**62)], zero=[0], back=[-1]))
    assert_as_host(
        with_hone(path, alone=True, claim="all"), path, *({"x": reals(4), "z": reals(b)} for b in (0, 2, 4, 6))
    )


def test_one_buffer_for_a_state_and_its_successor():
    session = with_hone(path := perceptron("float[4, 256] x"), alone=True)
    wanted = by_onnx_runtime(path, {"x": (x := reals(4, 256))})
    state, binding = onnxruntime.OrtValue.ortvalue_from_numpy(x), session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    session.run_with_iobinding(binding)
    assert_same(state.numpy(), wanted)


def test_f16_overflows_no_sooner_than_on_the_host():
    body = "m = MatMul (x, w)  s = Mul (m, m)  v = ReduceMean <axes = [1]> (s)  r = Sqrt (v)  y = Div (m, r)"
    path, feed = save("float16[4, 64] x", body, {"w": np.float16(reals(64, 64))}), {"x": np.float16(reals(4, 64) * 50)}
    np.testing.assert_allclose(with_hone(path, alone=True).run(None, feed)[0], by_onnx_runtime(path, feed), atol=4e-3)


def test_a_convolution_tells_the_rank_of_its_image(log):
    model = onnx.load(convolutions())
    model.graph.input[0].type.tensor_type.ClearField("shape")
    onnx.save(model, "model.onnx")
    assert_as_host(with_hone("model.onnx", alone=True), "model.onnx", {"x": reals(2, 3, 9, 7)})
    assert LATE not in log()


@CLAIMS
def test_empty_tensors(claim):
    path = perceptron("float[past, 256] cache, float[tokens, 256] x", "h = Concat <axis = 0> (cache, x)")
    feeds = ({"cache": reals(past, 256), "x": reals(tokens, 256)} for past, tokens in [(0, 2), (0, 0), (2, 0)])
    assert_as_host(with_hone(path, alone=True, claim=claim), path, *feeds)
    assert_as_host(
        with_hone(path := convolutions("n, 3, 8, 8"), alone=True, claim=claim), path, {"x": reals(1, 3, 8, 8)}
    )
    assert with_hone(path, claim=claim).run(None, {"x": reals(0, 3, 8, 8)})[0].shape == (0, 10)


@CLAIMS
@pytest.mark.parametrize("inner", ["0", "k"])
def test_a_sum_without_terms(claim, inner):
    path = save(f"float[2, {inner}] a, float[{inner}, 3] b", "y = MatMul (a, b)")
    assert_as_host(with_hone(path, claim=claim), path, {"a": reals(2, 0), "b": reals(0, 3)})


@CLAIMS
def test_unknown_ranks(claim):
    session = with_hone(path := perceptron("float[] x"), claim=claim)
    assert (left(session) == []) == (claim == "all")
    assert_as_host(session, path, *({"x": reals(*shape, 256)} for shape in [(), (2,), (2, 3), (1, 2, 1, 3), (2,)]))


def test_a_shape_that_comes_with_the_call():
    path = save("float[24] x, int64[2] shape", "a = Reshape (x, shape)  y = Softmax (a)")
    shapes = [[4, 6], [6, 4], [-1, 2], [4, 6]]
    session = with_hone(path, alone=True, claim="all")
    assert_as_host(session, path, *({"x": reals(24), "shape": np.array(shape)} for shape in shapes))


@CLAIMS
def test_the_branches_of_an_if(claim):
    body = """
        a = MatMul (x, w)
        b = If (choice) <
            then_branch = one () => (float[n, 256] r) { t = MatMul (a, w)  r = Relu (t) },
            else_branch = other () => (float[n, 256] r) { t = MatMul (x, v)  r = Add (t, a) }>
        y = MatMul (b, v)"""
    path = save("float[n, 256] x, bool choice", body, {"w": reals(256, 256), "v": reals(256, 256)})
    session = with_hone(path, claim=claim)
    assert "MatMul" not in left(session)
    assert_as_host(session, path, *({"x": reals(n, 256), "choice": np.array(n > 2)} for n in (1, 3, 2)))


@CLAIMS
def test_the_body_of_a_loop_whose_state_grows(claim):
    body = """
        y = Loop (turns, , x) <body = turn (int64 i, bool go, float[?, 256] state) => (bool on, float[?, 256] next) {
            on = Identity (go)
            t = MatMul (state, w)
            u = Tanh (t)
            next = Concat <axis = 0> (state, u) }>"""
    path = save("float[n, 256] x", body, {"w": reals(256, 256) / 16} | integers(turns=3))
    session = with_hone(path, claim=claim)
    assert "MatMul" not in left(session)
    assert_as_host(session, path, {"x": reals(2, 256)})


@pytest.mark.parametrize("offset", [0, 1])
def test_external_weights(offset):
    model = onnx.load(perceptron())
    with open("weights.bin", "wb") as file:
        file.write(bytes(offset))
        for tensor in model.graph.initializer:
            onnx.external_data_helper.set_external_data(tensor, "weights.bin", file.tell(), len(tensor.raw_data))
            file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
    onnx.save(model, "external.onnx")
    assert_as_host(with_hone("external.onnx", alone=True), "model.onnx", {"x": reals(2, 3, 256)})


def test_a_weight_that_a_call_may_replace():
    path = save("float[4, 8] x, float[8, 8] w", "y = MatMul (x, w)", {"w": reals(8, 8)})
    assert_as_host(with_hone(path, alone=True), path, {"x": reals(4, 8)}, {"x": reals(4, 8), "w": reals(8, 8)})


def test_an_input_that_is_not_aligned():
    x = np.frombuffer(bytes(1) + reals(6 * 256).tobytes(), np.float32, offset=1).reshape(2, 3, 256)
    assert_as_host(with_hone(path := perceptron(), alone=True), path, {"x": x})


def test_outputs_that_are_inner_values_and_shapes():
    body = "a = MatMul (x, w)  y = Relu (a)  sizes = Shape (y)  same = Identity (x)"
    path = save("float[n, 8] x", body, {"w": reals(8, 5)}, outputs="y, a, sizes, same")
    assert_as_host(with_hone(path, alone=True, claim="all"), path, {"x": reals(3, 8)})


def test_an_index_outside_its_table_is_an_error():
    session = with_hone(encoder(), alone=True)
    with pytest.raises(Exception, match="hone: .*gather"):
        session.run(None, encoder_feed(1, 3) | {"ids": np.array([[0, 50, 1]])})
    assert session.run(None, encoder_feed(1, 3))[0].shape == (1, 3, 16)


def narrowed(path, dtype):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(dtype), tensor.name))
    model.graph.input[0].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model.opset_import[0].version = 22  # Conv takes bf16 from then on.
    onnx.save(model, "narrow.onnx")
    return "narrow.onnx"


@pytest.mark.parametrize("dtype, bound", [(ml_dtypes.bfloat16, 2e-2), (np.float16, 3e-3), (np.float64, 1e-5)])
@pytest.mark.parametrize(
    "model, shape",
    [(perceptron, (2, 5, 256)), (convolutions, (1, 3, 24, 24)), (lambda: perceptron("float[] x"), (3, 256))],
)
def test_other_types_than_f32(model, shape, dtype, bound):
    x = reals(*shape)
    wanted = by_onnx_runtime(path := model(), {"x": x})
    session = with_hone(narrowed(path, dtype), alone=dtype == ml_dtypes.bfloat16)
    assert assigned(session) or len(shape) == 2
    (got,) = run(session, {"x": x.astype(dtype)})
    assert got.dtype == dtype
    assert np.linalg.norm(got.astype(np.float32) - wanted) < bound * np.linalg.norm(wanted)
