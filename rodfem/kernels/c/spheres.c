/* Spheres that ride on nodes: where they are, how they move, and tensors that turn with them.
 * Loads and motions are [set][sphere][6], with the turning part first. spheres.py explains the arrays. */
#include <math.h>
#include <string.h>

#define FOR(i, n) for (long i = 0; i < (n); i++)
#define EVERY FOR(set, s->sets) for (long k = 0, j = set * s->count; k < s->count; k++, j++)
typedef double Tensor[3][3];
typedef double Six[6];

typedef struct {
  long sets, count, blocks, pose_freedoms, freedoms;
  double wall;
  const long *rows, *cuts, *local;
  const double (*homes)[3], (*arms)[3], *radii, *spin_rest, *inverses;
  const Tensor (*drag)[2], *rest;
  double (*positions)[3], (*placed)[4], *weakness, (*turned_arms)[3];
  Tensor *rotations;
  double (*turns)[4], (*changes)[7], (*spins)[4], (*weights)[3], *vector;
  Six *given, *other, *weakened, *out;
} Spheres;

static inline void apply(const Tensor A, const double *x, double *y) {
  FOR(i, 3) y[i] = A[i][0] * x[0] + A[i][1] * x[1] + A[i][2] * x[2];
}

static inline void apply_transposed(const Tensor A, const double *x, double *y) {
  FOR(i, 3) y[i] = A[0][i] * x[0] + A[1][i] * x[1] + A[2][i] * x[2];
}

/* y = Q A Qᵀ x */
static inline void apply_turned(const Tensor Q, const Tensor A, const double *x, double *y) {
  double a[3], b[3];
  apply_transposed(Q, x, a);
  apply(A, a, b);
  apply(Q, b, y);
}

static inline void add_cross(const double *a, const double *b, double *sum) {
  FOR(i, 3) sum[i] += a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/* The quaternion a b*. */
static inline void over(const double *a, const double *b, double *out) {
  out[0] = a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
  FOR(i, 3) out[1 + i] = b[0] * a[1 + i] - a[0] * b[1 + i];
  add_cross(b + 1, a + 1, out + 1);
}

/* A frame's rows, `width` long: those at the start of a step, and of each set with its shift since then. */
void place(Spheres *s, long nodes, long width, const double *start, const double *stages) {
  EVERY {
    const double *from = start + s->rows[k] * width, *q = stages + (set * nodes + s->rows[k]) * width;
    FOR(a, 3) FOR(b, 3)
      s->rotations[j][a][b] = 2.0 * q[1 + a] * q[1 + b] + (a == b ? 2.0 * q[0] * q[0] - 1.0
                                                           : ((b + 1) % 3 == a ? 2.0 : -2.0) * q[0] * q[4 - a - b]);
    apply(s->rotations[j], s->arms[k], s->turned_arms[j]);
    FOR(i, 4) s->turns[j][i] = q[i];
    FOR(i, 7) s->changes[j][i] = q[i] - (i < 4 ? from[i] : 0.0);
    FOR(i, 3) s->placed[j][i] = s->positions[j][i] = s->homes[k][i] + from[4 + i] + q[4 + i] + s->turned_arms[j][i];
    s->placed[j][3] = s->radii[k];
    s->weakness[j] = 1.0;
    if (!isnan(s->wall)) {
      /* The image holds only for a sphere that clears the wall. One that does not is lifted, and fades instead. */
      const double height = s->positions[j][2] - s->wall;
      s->placed[j][2] = fmax(height, s->radii[k]);
      s->weakness[j] = fmin(fmax(height / s->radii[k], 0.1), 1.0);
    }
  }
}

/* The motions, as the weights on the sets' changes give them. */
void rates(Spheres *s) {
  EVERY {
    double rate[7] = {0};
    FOR(m, s->sets) FOR(i, 7) rate[i] += s->weights[set][m] * s->changes[m * s->count + k][i];
    over(rate, s->turns[j], s->spins[j]);
    FOR(i, 3) s->out[j][i] = 2.0 * s->spins[j][1 + i], s->out[j][3 + i] = rate[4 + i];
    add_cross(s->out[j], s->turned_arms[j], s->out[j] + 3);
  }
}

static inline double *freedoms(const Spheres *s, long set, long k) {
  return s->vector + (s->local[k] * s->sets + set) * s->freedoms;
}

#define FIRST_FREEDOM (s->pose_freedoms == 3 ? 2 : 0)

/* Add a multiple of the given loads to this rank's own nodes. */
void push(Spheres *s, double factor) {
  EVERY if (s->local[k] >= 0) {
    Six load;
    memcpy(load, s->given[j], sizeof load);
    add_cross(s->turned_arms[j], load + 3, load);
    FOR(f, s->pose_freedoms) freedoms(s, set, k)[f] += factor * load[FIRST_FREEDOM + f];
  }
}

/* The derivative of `rates` along the vector, at this rank's own nodes; zero elsewhere. */
void pull(Spheres *s) {
  memset(s->out, 0, s->sets * s->count * sizeof(Six));
  FOR(k, s->count) if (s->local[k] >= 0) {
    Six twist[3] = {0};
    double turned[3][4];
    FOR(m, s->sets) {
      const double *q = s->turns[m * s->count + k];
      FOR(f, s->pose_freedoms) twist[m][FIRST_FREEDOM + f] = freedoms(s, m, k)[f];
      turned[m][0] = -twist[m][0] * q[1] - twist[m][1] * q[2] - twist[m][2] * q[3];
      FOR(i, 3) turned[m][1 + i] = q[0] * twist[m][i];
      add_cross(twist[m], q + 1, turned[m] + 1);
    }
    FOR(set, s->sets) {
      const long j = set * s->count + k;
      double rate[4] = {0}, spin[4], swing[3] = {0}, *out = s->out[j];
      FOR(m, s->sets) {
        FOR(i, 4) rate[i] += s->weights[set][m] * turned[m][i];
        FOR(i, 3) out[3 + i] += s->weights[set][m] * twist[m][3 + i];
      }
      over(rate, s->turns[j], spin);
      FOR(i, 3) out[i] = spin[1 + i] - s->spins[j][0] * twist[set][i];
      add_cross(twist[set], s->spins[j] + 1, out);
      add_cross(out, s->turned_arms[j], out + 3);
      add_cross(twist[set], s->turned_arms[j], swing);
      FOR(i, 3) swing[i] *= 2.0;
      add_cross(s->spins[j] + 1, swing, out + 3);
    }
  }
}

void resist(Spheres *s) {
  EVERY FOR(half, 2) apply_turned(s->rotations[j], s->drag[k][half], s->given[j] + 3 * half, s->out[j] + 3 * half);
}

/* Before the sum over pairs. */
void weaken(Spheres *s) {
  EVERY FOR(i, 6) s->weakened[j][i] = s->weakness[j] * s->given[j][i], s->out[j][i] = 0.0;
}

/* After it, for the spheres from `first` to before `last`. */
void add_rest(Spheres *s, long first, long last) {
  EVERY if (first <= k && k < last) {
    Six own = {0};
    apply_turned(s->rotations[j], s->rest[k], s->weakened[j] + 3, own + 3);
    FOR(i, 6) s->out[j][i] = s->weakness[j] * (s->out[j][i] + own[i]);
  }
}

/* Loads for the given motions: forces by the blocks' inverses, and torques by the local drag. The `other`
 * array has the loads whose torques' remainder the motions lack. */
void precondition(Spheres *s) {
  const double *inverse = s->inverses;
  FOR(b, s->blocks) {
    const long first = s->cuts[b], count = s->cuts[b + 1] - first, n = 3 * count;
    double x[3][n], y[3][n];
    memset(x, 0, sizeof x);
    memset(y, 0, sizeof y);
    FOR(set, s->sets) FOR(k, count) {
      const long j = set * s->count + first + k;
      apply_transposed(s->rotations[j], s->given[j] + 3, x[set] + 3 * k);
    }
    for (long c = 0; c < n; c += 3, inverse += 3 * n)
      FOR(i, n) FOR(set, 3)
        y[set][i] += inverse[i] * x[set][c] + inverse[n + i] * x[set][c + 1] + inverse[2 * n + i] * x[set][c + 2];
    FOR(set, s->sets) FOR(k, count) {
      const long j = set * s->count + first + k;
      apply(s->rotations[j], y[set] + 3 * k, s->out[j] + 3);
    }
  }
  EVERY {
    apply_turned(s->rotations[j], s->drag[k][0], s->given[j], s->out[j]);
    FOR(i, 3) s->out[j][i] += s->spin_rest[k] * s->other[j][i];
  }
}
