// The approximation from which the CPU and the GPUs compute gelu in f32.
#pragma once

// The tail of the normal distribution beyond s >= 0 is t * P(t) * exp(-s * s / 2), with t = 3 / (3 + s). These are the
// coefficients of P, the highest first. It is good to 2e-7.
#define HONE_NORMAL_TAIL \
  0.021604652, -0.0547541076, -0.0197923437, 0.104319549, 0.0563004677, 0.127663554, 0.131597377, 0.133061002
// The tail is 2e-33 here, and counts as 0. Much further out it would be subnormal, which is slow.
#define HONE_END_OF_NORMAL_TAIL 12.0
