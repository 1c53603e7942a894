/* Operations on nodal poses. A stage holds each node's quaternion and the change of its position and
 * of its NX fields since the step began. A twist is followed by the fields' rates. */
#include "elimination.c"

#define FIRST_FREEDOM (NP == 3 ? 2 : 0)
#define NN (7 + NX)
#define NV (6 + NX)

static inline void spread(const double *freedoms, double *twist) {
  FOR(i, 6) twist[i] = 0.0;
  FOR(f, NP) twist[FIRST_FREEDOM + f] = freedoms[f];
  FOR(f, NX) twist[6 + f] = freedoms[NP + f];
}

static inline double square(const double *v) { return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]; }

static inline void normalise(double *q) {
  const double factor = 1.0 / sqrt(q[0] * q[0] + square(q + 1));
  FOR(i, 4) q[i] *= factor;
}

/* The largest rotation, and the largest shift over its node's length scale; infinite for NaN. */
void sizes(long nodes, const double (*increment)[STAGES][NF], const double *length, double *out) {
  double rotation = 0.0, shift = 0.0, sum = 0.0, twist[NV];
  FOR(k, nodes) FOR(i, STAGES) {
    spread(increment[k][i], twist);
    const double turn = square(twist), move = square(twist + 3) / (length[k] * length[k]);
    rotation = turn > rotation ? turn : rotation;
    shift = move > shift ? move : shift;
    sum += turn + move;
    FOR(f, NX) sum += fabs(twist[6 + f]);
  }
  out[0] = isfinite(sum) ? sqrt(rotation) : INFINITY;
  out[1] = isfinite(sum) ? sqrt(shift) : INFINITY;
}

/* Move every node by a share of its twist: q ← exp(θ) q, to fifth order, and u ← u + δu. */
void retract(long nodes, const double (*increment)[STAGES][NF], double share, double (*state)[NN]) {
  FOR(k, nodes) FOR(i, STAGES) {
    double twist[NV], *x = state[i * nodes + k];
    spread(increment[k][i], twist);
    const double tangent = 0.5 * share * (1.0 + share * share * square(twist) / 12.0);
    const double a = tangent * twist[0], b = tangent * twist[1], c = tangent * twist[2];
    const double w = x[0], p = x[1], q = x[2], r = x[3];
    x[0] = w - a * p - b * q - c * r;
    x[1] = p + a * w + b * r - c * q;
    x[2] = q + b * w + c * p - a * r;
    x[3] = r + c * w + a * q - b * p;
    normalise(x);
    FOR(j, 3 + NX) x[4 + j] += share * twist[3 + j];
  }
}

typedef struct {
  void (*assemble)(const void *, const void *, long);
  double (*update)(const void *, const void *, double);
  const void *group;
} Part;

/* What a Newton iteration works on. It mirrors the table in iteration.py. */
typedef struct {
  const void *step, *shift, *length;
  const Graph *graph;
  void *vector, *state;
  double *out;
  long count;
  Part parts[];
} Iteration;

/* Newton's increment and its sizes, where one rank has all the nodes. */
void direction(const Iteration *it, long fresh) {
  memset(it->vector, 0, it->graph->nodes * BS * sizeof(double));
  if (fresh) reset(it->graph, it->shift);
  FOR(p, it->count) it->parts[p].assemble(it->step, it->parts[p].group, fresh);
  if (fresh) factor(it->graph);
  forward(it->graph, it->vector, 0), backward(it->graph, it->vector, 0);
  sizes(it->graph->nodes, it->vector, it->length, it->out);
}

/* Take a share of it. Returns the largest weighted change of a point's unknown. */
double take(const Iteration *it, double share) {
  double most = 0.0;
  FOR(p, it->count) most = fmax(most, it->parts[p].update(it->step, it->parts[p].group, share));
  retract(it->graph->nodes, it->vector, share, it->state);
  return most;
}

/* For each row of weights, the poses start + weights · (history − start), with shifts since the start. */
void combine(long nodes, long rows, const double (*start)[NN], const double (*state)[NN],
             const double (*weights)[PAST], double (*out)[NN]) {
  FOR(row, rows) FOR(k, nodes) {
    FOR(c, NN) {
      const double base = c < 4 ? start[k][c] : 0.0;
      double sum = base;
      FOR(i, PAST) sum += weights[row][i] * (state[i * nodes + k][c] - base);
      out[row * nodes + k][c] = sum;
    }
    normalise(out[row * nodes + k]);
  }
}

/* The same at the `fractions` of a step `ratio` times the last, given the weights' coefficients by power. */
void extrapolate(long nodes, const double (*start)[NN], const double (*history)[NN], const double *fractions,
                 const double (*powers)[PAST], double ratio, double (*out)[NN]) {
  double weights[STAGES][PAST] = {0};
  FOR(i, STAGES) FOR(j, PAST) for (long p = PAST; p >= 0; p--) weights[i][j] = weights[i][j] * ratio * fractions[i] + powers[p][j];
  combine(nodes, STAGES, start, history, weights, out);
}

/* Make the last stage the start, and keep the old start and the other stages, measured from it. */
void commit(long nodes, double (*start)[NN], const double (*state)[NN], double (*history)[NN]) {
  FOR(k, nodes) FOR(c, NN) {
    const double end = state[(STAGES - 1) * nodes + k][c], base = c < 4 ? 0.0 : end;
    FOR(i, PAST - STAGES) history[i * nodes + k][c] = history[(i + 1) * nodes + k][c] - base;
    history[(PAST - STAGES) * nodes + k][c] = c < 4 ? start[k][c] : -end;
    FOR(i, STAGES - 1) history[(PAST - STAGES + i + 1) * nodes + k][c] = state[i * nodes + k][c] - base;
    start[k][c] = c < 4 ? end : start[k][c] + end;
  }
}

/* Twists in world axes of the rates weights · (stages − start), at the quaternions of `at`. */
void rates(long nodes, long rows, const double (*start)[NN], const double (*state)[NN], const double *weights,
           const double (*at)[NN], double (*out)[NV]) {
  FOR(k, nodes) {
    double d[NN];
    const double *q = at[k];
    FOR(c, NN) {
      d[c] = 0.0;
      FOR(i, rows) d[c] += weights[i] * (state[i * nodes + k][c] - (c < 4 ? start[k][c] : 0.0));
    }
    out[k][0] = 2.0 * (d[1] * q[0] - d[0] * q[1] - d[2] * q[3] + d[3] * q[2]);
    out[k][1] = 2.0 * (d[2] * q[0] - d[0] * q[2] - d[3] * q[1] + d[1] * q[3]);
    out[k][2] = 2.0 * (d[3] * q[0] - d[0] * q[3] - d[1] * q[2] + d[2] * q[1]);
    FOR(c, 3 + NX) out[k][3 + c] = d[4 + c];
  }
}

/* The largest difference of two sets of twists: shifts over their length scale, plus weighted turns. */
double distance(long nodes, const double (*a)[NV], const double (*b)[NV], const double *length, double turn_weight) {
  double largest = 0.0;
  FOR(k, nodes) {
    double d[6];
    FOR(c, 6) d[c] = a[k][c] - b[k][c];
    largest = fmax(largest, fmax(turn_weight * turn_weight * square(d), square(d + 3) / (length[k] * length[k])));
  }
  return sqrt(largest);
}

/* `rates` at the start or at the end of a step, given weights for a step of length one. */
void edge_rates(long nodes, const double (*start)[NN], const double (*state)[NN], const double *slopes, double step,
                long at_end, double (*out)[NV]) {
  double weights[STAGES];
  FOR(i, STAGES) weights[i] = slopes[at_end * STAGES * STAGES + i] / step;
  rates(nodes, STAGES, start, state, weights, at_end ? state + (STAGES - 1) * nodes : start, out);
}

/* The largest component of any angular velocity. */
double spin(long nodes, const double (*twist)[NV]) {
  double largest = 0.0;
  FOR(k, nodes) FOR(c, 3) largest = fabs(twist[k][c]) > largest ? fabs(twist[k][c]) : largest;
  return largest;
}

static inline void times(const double *a, const double *b, double conjugate, double *out) {
  const double w = b[0], x = conjugate * b[1], y = conjugate * b[2], z = conjugate * b[3];
  out[0] = a[0] * w - a[1] * x - a[2] * y - a[3] * z;
  out[1] = a[0] * x + a[1] * w + a[2] * z - a[3] * y;
  out[2] = a[0] * y - a[1] * z + a[2] * w + a[3] * x;
  out[3] = a[0] * z + a[1] * y - a[2] * x + a[3] * w;
}

/* The transpose of taking the pose and the twist at a stage. Their bars are added to those of the
 * stages, in `right`, and to those of the start's pose. */
void transpose_stage(long nodes, long stage, const double (*start)[NN], const double (*state)[NN],
                     const double *weights, const double (*pose)[NV], const double (*twist)[NV],
                     double (*right)[STAGES][NF], double (*start_bar)[NV]) {
  FOR(k, nodes) {
    const double spin[4] = {0.0, twist[k][0], twist[k][1], twist[k][2]};
    double rate[4] = {0}, rate_bar[4], own_bar[4], turn[4], bar[NV], total = 0.0;
    times(spin, state[stage * nodes + k], 1.0, rate_bar);
    FOR(i, STAGES) FOR(c, 4) rate[c] += weights[i] * (state[i * nodes + k][c] - start[k][c]);
    times(spin, rate, 1.0, own_bar);
    FOR(i, STAGES) {
      double q_bar[4];
      FOR(c, 4) q_bar[c] = weights[i] * rate_bar[c] - (i == stage ? own_bar[c] : 0.0);
      times(q_bar, state[i * nodes + k], -1.0, turn);
      FOR(c, NV) bar[c] = (c < 3 ? turn[1 + c] : weights[i] * twist[k][c]) + (i == stage ? pose[k][c] : 0.0);
      FOR(f, NF) right[k][i][f] += bar[f < NP ? FIRST_FREEDOM + f : 6 + f - NP];
      total += weights[i];
    }
    times(rate_bar, start[k], -1.0, turn);
    FOR(c, NV) start_bar[k][c] -= total * (c < 3 ? turn[1 + c] : twist[k][c]);
  }
}
