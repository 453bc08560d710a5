"""Small models for the provider. `Atan` stands for any operator that hone lacks."""

import numpy as np
from onnx_models import save
from onnx_networks import reals

NORM = {"factor": reals(16), "shift": reals(16), "variance": reals(16) ** 2 + 1}


def convolutions(sizes="1, 3, 24, 24", between="Relu"):
    body = f"""
        a = Conv <pads = [1, 1, 1, 1]> (x, w1)
        b = BatchNormalization (a, factor, shift, shift, variance)
        c = {between} (b)
        d = Conv <pads = [1, 1, 1, 1]> (c, w2, shift)
        e = Add (d, c)
        f = GlobalAveragePool (e)
        g = Flatten (f)
        y = Gemm <transB = 1> (g, head)"""
    return save(
        f"float[{sizes}] x", body, NORM | {"w1": reals(16, 3, 3, 3), "w2": reals(16, 16, 3, 3), "head": reals(10, 16)}
    )


def perceptron(inputs="float[batch, tokens, 256] x", start="h = Identity (x)", weights=None):
    """Its matrices are too large for the provider to keep as they were given."""
    body = f"""{start}
        a = MatMul (h, up)
        b = Add (a, bias)
        c = Relu (b)
        d = MatMul (c, down)
        y = Add (d, h)"""
    matrices = {"up": reals(256, 1024) / 16, "bias": reals(1024), "down": reals(1024, 256) / 32}
    return save(inputs, body, matrices | (weights or {}))


def random_network(seed):
    """Products, sums and the host's nodes, each of which reads any earlier ones."""
    random = np.random.default_rng(seed)
    names, lines, weights = ["x", "bias"], [], {"bias": reals(8)}
    for i in range(14):
        one, other = random.choice(names[-6:], 2)
        weights[f"w{i}"] = reals(8, 8) / 3
        lines.append(f"v{i} = " + random.choice([f"Atan ({one})", f"Add ({one}, {other})", f"MatMul ({one}, w{i})"]))
        names.append(f"v{i}")
    unread = [name for name in names[2:] if not any(f"{name}{end}" in line for line in lines for end in ",)")]
    return save("float[rows, 8] x", "\n".join(lines), weights, outputs=", ".join({*unread, names[6]}))
