/* Assembly of one term over patches of nodes, LANES patches at a time. No physics is here: the
 * pointwise functions and the sizes come from derive.py.
 *
 * Newton's method is mixed. The conjugates y and the point unknowns a are iterates of their own,
 * eliminated at each point, so the matrix couples only the nodes' twists. The linearisation is
 * stored, and later iterations may reuse it.
 *
 * The term reads NP freedoms of a node's pose and NX of its fields, which make NF freedoms and NQ
 * entries; and NS slots, NM quantities, NA unknowns and ND data at a point.
 */
#define MOST_STAGES 3
#define NF (NP + NX)
#define NN (7 + NX)
#define NZ (NS * NQ)
#define NW (3 * NM + 2 * NA)
#define NL (NM + NA)
#define UNROLL _Pragma("GCC unroll 16")

/* Step and Group mirror the structures in group.py. */
typedef struct {
  long stages, nodes, pose_freedoms, fields;
  double blend, material, memory;
  double rate[MOST_STAGES][MOST_STAGES], acceleration[MOST_STAGES][MOST_STAGES];
  double change[MOST_STAGES][MOST_STAGES], start_rate[MOST_STAGES];
  double *reference, *start, *velocity, *state, *earlier, *earlier_velocity, *residual, *increment, *matrix, *totals;
  long total_count;
} Step;

typedef struct {
  const V *values;
  long per_stage, per_point;
} Datum;

typedef struct {
  long batches, nodes, points, table_stride;
  const int *node, *block, *total_place, *field_place;
  const Datum *data;
  const V *table, *weight;
  V *e0, *rate0, *a0, *e, *y, *a, *target, *shift, *B, *J, *inverse, *outputs, *scratch;
  V *past; /* for a multistep scheme: how the quantities, and then their rates, changed in the last step */
} Group;

#define SIZES \
  const long S = step->stages, n = g->nodes, m = g->points, count = g->batches * m, columns = n * NF, \
             width = step->pose_freedoms + step->fields
#define AT(array, stage, point, size) (g->array + ((stage) * count + (point)) * (size))
#define TABLE(p, slot, k) g->table[b * g->table_stride + ((p) * NS + (slot)) * n + (k)]
#define STORED_B(point, stage, test) \
  (g->B + (((point) * S + (stage)) * (1 + CONSERVING) + (test) * CONSERVING) * columns * NM)
#define STORED_J(point, stage) (g->J + ((point) * S + (stage)) * NJ)
#define STORED_INVERSE(point) (g->inverse + (point) * S * S * NA * NA)
/* A patch lists its nodes, and then those that hold their fields, which differ across a ball or a hinge. */
#define LISTED (NX ? 2 * n : n)
#define NODE(k, lane) g->node[(b * LISTED + (k)) * LANES + (lane)]
#define HOLDER(k, f) ((f) < NP ? (k) : n + (k))
#define PLACE(f) ((f) < NP ? (f) : step->pose_freedoms + g->field_place[(f) - NP])
/* Where freedom f of the patch's node k is: among the unknowns of stage i, and among the twists. */
#define UNKNOWN(k, lane, i, f) ((NODE(HOLDER(k, f), lane) * S + (i)) * width + PLACE(f))
#define MOTION(k, lane, f) \
  (NODE(HOLDER(k, f), lane) * (6 + step->fields) + ((f) < NP ? FIRST_FREEDOM + (f) : 6 + g->field_place[(f) - NP]))

static inline void clear(V *v, long size) { FOR(i, size) v[i] = ALL(0.0); }

/* Poses at the start of the step, measured from the patch's first node so that no digits are lost. */
static void load_start(const Step *step, const Group *g, long b, V (*start)[NN], V (*arm)[3], V *origin) {
  const long n = g->nodes, size = 7 + step->fields;
  FOR(l, LANES) {
    const double *X0 = step->reference + 3 * NODE(0, l), *x0 = step->start + size * NODE(0, l);
    FOR(i, 3) origin[i][l] = X0[i] + x0[4 + i];
    FOR(k, n) {
      const double *X = step->reference + 3 * NODE(k, l), *x = step->start + size * NODE(k, l);
      FOR(i, 4) start[k][i][l] = x[i];
      FOR(i, NX) start[k][7 + i][l] = step->start[size * NODE(n + k, l) + 7 + g->field_place[i]];
      FOR(i, 3) {
        arm[k][i][l] = X[i] - X0[i];
        start[k][4 + i][l] = (X[i] - X0[i]) + (x[4 + i] - x0[4 + i]);
      }
    }
  }
}

static void load_stage(const Step *step, const Group *g, long b, const double *state, V (*start)[NN], V (*node)[NN]) {
  const long n = g->nodes, size = 7 + step->fields;
  FOR(k, n) {
    FOR(l, LANES) {
      const double *x = state + size * NODE(k, l);
      UNROLL FOR(i, 7) node[k][i][l] = x[i];
      FOR(i, NX) node[k][7 + i][l] = state[size * NODE(n + k, l) + 7 + g->field_place[i]];
    }
    FOR(i, 3 + NX) node[k][4 + i] += start[k][4 + i];
  }
}

static inline void load_data(const Group *g, long stage, long point, long count, V *data) {
  FOR(d, count) {
    const Datum *datum = g->data + d;
    data[3 + d] = datum->values[stage * datum->per_stage + point * datum->per_point];
  }
}

static inline void interpolate(const Group *g, long b, long p, V (*Q)[NQ], V *z) {
  const long n = g->nodes;
  UNROLL FOR(i, NZ) z[i] = ALL(0.0);
  FOR(k, n) UNROLL FOR(s, NS) UNROLL FOR(i, NQ) z[s * NQ + i] += TABLE(p, s, k) * Q[k][i];
}

static inline void distribute(const Group *g, long b, long p, const V *force, V (*F)[NQ]) {
  const long n = g->nodes;
  FOR(k, n) UNROLL FOR(s, NS) UNROLL FOR(i, NQ) F[k][i] += TABLE(p, s, k) * force[s * NQ + i];
}

/* The arguments of the law at one stage: quantities, their two rates, unknowns and their rates. */
static void arguments(const Step *step, const Group *g, long i, long point, V *w) {
  SIZES;
  const V *e0 = g->e0 + point * NM;
  FOR(k, NM) {
    V rate = ALL(0.0), acceleration = -step->start_rate[i] * g->rate0[point * NM + k];
    FOR(j, S) {
      const V difference = AT(e, j, point, NM)[k] - e0[k];
      rate += step->rate[i][j] * difference;
      acceleration += step->acceleration[i][j] * difference;
    }
    if (g->past) {
      const V before = step->memory * g->past[point * 2 * NM + k];
      rate -= step->rate[0][0] * before;
      acceleration -= step->acceleration[0][0] * before + step->start_rate[0] * step->memory * g->past[(point * 2 + 1) * NM + k];
    }
    w[k] = CONSERVING ? 0.5 * (e0[k] + AT(e, i, point, NM)[k]) : AT(e, i, point, NM)[k];
    w[NM + k] = rate;
    w[2 * NM + k] = acceleration;
  }
  FOR(k, NA) {
    V change = ALL(0.0);
    FOR(j, S) change += step->change[i][j] * (AT(a, j, point, NA)[k] - g->a0[point * NA + k]);
    w[3 * NM + k] = AT(a, i, point, NA)[k];
    w[3 * NM + NA + k] = change;
  }
}

#define APPLY(k, row, column) out[row] += J[k] * dw[column];

/* Add to `out` the change of the law at stage i when the quantities at stage j change by de. */
static inline void vary_quantities(const Step *step, const V *J, long i, long j, const V *de, V *restrict out) {
  V dw[NW + 1];
  const double own = i == j ? step->blend : 0.0;
  UNROLL FOR(k, NM) {
    dw[k] = own * de[k];
    dw[NM + k] = step->rate[i][j] * de[k];
    dw[2 * NM + k] = step->acceleration[i][j] * de[k];
  }
  LAW_QUANTITIES(APPLY)
}

/* The same when the unknowns at every stage change by da. */
static void vary_unknowns(const Step *step, const V *J, long i, const V *da, V *restrict out) {
  V dw[NW + 1];
  FOR(k, NA) {
    dw[3 * NM + k] = da[i * NA + k];
    dw[3 * NM + NA + k] = ALL(0.0);
    FOR(j, step->stages) dw[3 * NM + NA + k] += step->change[i][j] * da[j * NA + k];
  }
  LAW_UNKNOWNS(APPLY)
}

/* Invert the equations' derivative in the unknowns. Each has its own unknown, so no pivoting. */
static void invert_unknowns(const Step *step, const Group *g, long point) {
  const long S = step->stages, size = S * NA;
  V *A = STORED_INVERSE(point);
  FOR(c, size) {
    V da[MOST_STAGES * NA + 1], out[NL];
    clear(da, size);
    da[c] = ALL(1.0);
    FOR(i, S) {
      clear(out, NL);
      vary_unknowns(step, STORED_J(point, i), i, da, out);
      FOR(k, NA) A[(i * NA + k) * size + c] = out[NM + k];
    }
  }
  FOR(k, size) {
    const V pivot = 1.0 / A[k * size + k];
    A[k * size + k] = ALL(1.0);
    FOR(c, size) A[k * size + c] *= pivot;
    FOR(r, size) if (r != k) {
      const V factor = A[r * size + k];
      A[r * size + k] = ALL(0.0);
      FOR(c, size) A[r * size + c] -= factor * A[k * size + c];
    }
  }
}

/* Find the da that cancels the equations' part of `value`, and add its effect to the conjugates'. */
static inline void eliminate(const Step *step, const Group *g, long point, V (*value)[NL], V *da) {
  if (!NA) return;
  const long S = step->stages;
  const V *A = STORED_INVERSE(point);
  FOR(r, S * NA) {
    V sum = ALL(0.0);
    FOR(j, S) UNROLL FOR(k, NA) sum -= A[r * S * NA + j * NA + k] * value[j][NM + k];
    da[r] = sum;
  }
  FOR(i, S) vary_unknowns(step, STORED_J(point, i), i, da, value[i]);
}

/* A node's dual quaternion, twist and the quaternion's rate, given its pose and all nodes' velocities. */
static void motion(const Step *step, const Group *g, long b, long k, const V *start, const V *arm, const double *velocity,
                   V *Q, V *twist, V *rate) {
  const long n = g->nodes;
  V T[NF][NQ], U[NF][NQ], turning[NF * NF];
  embed(start, start, arm, Q);
  node_tangents(start, start, arm, Q, T[0], U[0], turning);
  FOR(l, LANES) FOR(f, NF) twist[f][l] = velocity[MOTION(k, l, f)];
  clear(rate, NQ);
  FOR(f, NF) UNROLL FOR(i, NQ) rate[i] += T[f][i] * twist[f];
}

/* Quantities and their rates at the start of the step. */
void begin(const Step *step, const Group *g) {
  SIZES;
  V start[n][NN], node[n][NN], arm[n][3], Q[n][NQ], rate[n][NQ], twist[NF], data[3 + ND], z[NZ], dz[NZ];
  FOR(b, g->batches) {
    load_start(step, g, b, start, arm, data);
    FOR(back, g->past ? 2 : 1) {
      if (back) load_stage(step, g, b, step->earlier, start, node);
      FOR(k, n) motion(step, g, b, k, back ? node[k] : start[k], arm[k], back ? step->earlier_velocity : step->velocity, Q[k], twist, rate[k]);
      FOR(p, m) {
        const long point = b * m + p;
        V *e0 = g->e0 + point * NM, *rate0 = g->rate0 + point * NM, *past = back ? g->past + point * 2 * NM : NULL;
        load_data(g, 0, point, GEOMETRY, data);
        interpolate(g, b, p, Q, z);
        interpolate(g, b, p, rate, dz);
        quantity_rate(z, dz, data, back ? past : e0, back ? past + NM : rate0);
        if (back) FOR(k, NM) past[k] = e0[k] - past[k], past[NM + k] = rate0[k] - past[NM + k];
      }
    }
  }
}

/* Add one column of a patch's matrix, for row stage i and column stage j, to the global blocks. */
static inline void scatter(const Step *step, const Group *g, long b, long i, long j, long c, const V *column) {
  const long n = g->nodes, width = step->pose_freedoms + step->fields, size = step->stages * width;
  double *corner = step->matrix + (j * width + PLACE(c % NF)) * size + i * width;
  FOR(k, n) UNROLL FOR(part, 2) {
    const long first = part ? NP : 0, last = part ? NF : NP;
    if (first == last) continue;
    const int *block = g->block + ((b * LISTED + HOLDER(k, first)) * LISTED + HOLDER(c / NF, c % NF)) * LANES;
    Mask any = {0}; /* an open contact adds nothing */
    UNROLL for (long f = first; f < last; f++) any |= column[k * NF + f] != 0.0;
    FOR(l, LANES) if (any[l] && block[l] >= 0) {
      double *entry = corner + block[l] * size * size;
      UNROLL for (long f = first; f < last; f++) entry[PLACE(f)] += column[k * NF + f][l];
    }
  }
}

/* Store B = ∂e/∂twist at one stage, and find the geometric stiffness there, by columns. */
static void linearise_stage(const Step *step, const Group *g, long b, long i, V (*node)[NN], V (*start)[NN],
                            V (*arm)[3], V (*F)[NQ], V (*z)[NZ], V (*z0)[NZ], V *data, V *geometric) {
  SIZES;
  V T[n][NF][NQ], U[n][NF][NQ], turning[n][NF][NF], H[m][NH + 1];
  FOR(k, n) node_tangents(node[k], start[k], arm[k], F[k], T[k][0], U[k][0], turning[k][0]);
  FOR(p, m) {
    const long point = b * m + p;
    V trial[NM * NZ], test[NM * NZ], y[NM];
    FOR(k, NM) y[k] = g->weight[point] * AT(y, i, point, NM)[k];
    load_data(g, 0, point, GEOMETRY, data);
    quantity_tangents(z[p], z0[p], y, data, trial, test, H[p]);
    FOR(c, columns) FOR(side, 1 + CONSERVING) {
      V dw[NZ], out[NM];
      const V *J = side ? test : trial, *map = side ? U[c / NF][c % NF] : T[c / NF][c % NF];
      UNROLL FOR(s, NS) UNROLL FOR(q, NQ) dw[s * NQ + q] = TABLE(p, s, c / NF) * map[q];
      UNROLL FOR(k, NM) out[k] = ALL(0.0);
      if (side) { TEST(APPLY) } else { TRIAL(APPLY) }
      UNROLL FOR(k, NM) STORED_B(point, i, side)[c * NM + k] = out[k];
    }
  }
  FOR(c, columns) {
    V dF[n][NQ], *column = geometric + c * columns;
    clear(dF[0], n * NQ);
    FOR(p, m) {
      V dw[NZ], out[NZ];
      const V *J = H[p];
      UNROLL FOR(s, NS) UNROLL FOR(q, NQ) {
        dw[s * NQ + q] = TABLE(p, s, c / NF) * T[c / NF][c % NF][q];
        out[s * NQ + q] = ALL(0.0);
      }
      HESSIAN(APPLY)
      distribute(g, b, p, out, dF);
    }
    FOR(k, n) UNROLL FOR(f, NF) {
      V sum = k == c / NF ? turning[k][c % NF][f] : ALL(0.0);
      UNROLL FOR(q, NQ) sum += U[k][f][q] * dF[k][q];
      column[k * NF + f] = sum;
    }
  }
}

static inline void add_transposed(const V *restrict B, const V *restrict y, long columns, V *restrict out) {
  FOR(r, columns) {
    V sum = out[r];
    UNROLL FOR(k, NM) sum += B[r * NM + k] * y[k];
    out[r] = sum;
  }
}

static void add_matrix(const Step *step, const Group *g, long b, const V *geometric) {
  SIZES;
  V column[MOST_STAGES][columns];
  FOR(j, S) FOR(c, columns) {
    const long first = COUPLED ? 0 : j, last = COUPLED ? S : j + 1;
    for (long i = first; i < last; i++)
      FOR(r, columns) column[i][r] = i == j ? geometric[(j * columns + c) * columns + r] : ALL(0.0);
    FOR(p, m) {
      const long point = b * m + p;
      V value[MOST_STAGES][NL], da[MOST_STAGES * NA + 1], de[NM];
      UNROLL FOR(k, NM) de[k] = step->material * g->weight[point] * STORED_B(point, j, 0)[c * NM + k];
      for (long i = first; i < last; i++) {
        V out[NL];
        UNROLL FOR(k, NL) out[k] = ALL(0.0);
        vary_quantities(step, STORED_J(point, i), i, j, de, out);
        UNROLL FOR(k, NL) value[i][k] = out[k];
      }
      eliminate(step, g, point, value, da);
      for (long i = first; i < last; i++) add_transposed(STORED_B(point, i, 1), value[i], columns, column[i]);
    }
    for (long i = first; i < last; i++) scatter(step, g, b, i, j, c, column[i]);
  }
}

/* Add the term to the residual and, if `fresh` is 1, linearise it and add it to the matrix.
 * If it is 2, linearise only the laws at the points. */
void assemble(const Step *step, const Group *g, long fresh) {
  SIZES;
  V start[n][NN], node[n][NN], arm[n][3], Q[n][NQ], F[n][NQ], data[3 + ND], z[m][NZ], z0[m][NZ];
  V residual[MOST_STAGES][columns], *restrict geometric = g->scratch;
  FOR(b, g->batches) {
    load_start(step, g, b, start, arm, data);
    if (CONSERVING) {
      FOR(k, n) embed(start[k], start[k], arm[k], Q[k]);
      FOR(p, m) interpolate(g, b, p, Q, z0[p]);
    }
    FOR(i, S) {
      load_stage(step, g, b, step->state + (7 + step->fields) * i * step->nodes, start, node);
      FOR(k, n) embed(node[k], start[k], arm[k], Q[k]);
      clear(F[0], n * NQ);
      FOR(p, m) {
        const long point = b * m + p;
        V y[NM], force[NZ];
        FOR(k, NM) y[k] = g->weight[point] * AT(y, i, point, NM)[k];
        load_data(g, 0, point, GEOMETRY, data);
        interpolate(g, b, p, Q, z[p]);
        quantity(z[p], z0[p], y, data, AT(e, i, point, NM), force);
        distribute(g, b, p, force, F);
      }
      FOR(k, n) pull(node[k], start[k], arm[k], F[k], residual[i] + k * NF);
      if (fresh == 1) linearise_stage(step, g, b, i, node, start, arm, F, z, z0, data, geometric + i * columns * columns);
    }
    FOR(p, m) {
      const long point = b * m + p;
      V w[NW], value[MOST_STAGES][NL], da[MOST_STAGES * NA + 1], defect[NM];
      FOR(i, S) {
        arguments(step, g, i, point, w);
        load_data(g, i, point, ND, data);
        law(w, data, value[i]);
        if (fresh) law_slope(w, data, STORED_J(point, i));
      }
      if (fresh && NA) invert_unknowns(step, g, point);
      eliminate(step, g, point, value, da);
      FOR(i, S) {
        FOR(k, NA) AT(shift, i, point, NA)[k] = da[i * NA + k];
        FOR(k, NM) {
          AT(target, i, point, NM)[k] = value[i][k];
          defect[k] = g->weight[point] * (value[i][k] - AT(y, i, point, NM)[k]);
        }
        add_transposed(STORED_B(point, i, 1), defect, columns, residual[i]);
      }
    }
    FOR(k, n) FOR(l, LANES) FOR(i, S) UNROLL FOR(f, NF)
      step->residual[UNKNOWN(k, l, i, f)] -= residual[i][k * NF + f][l];
    if (fresh == 1) add_matrix(step, g, b, geometric);
  }
}

static void load_twists(const Step *step, const Group *g, long b, const double *vector, V *twists) {
  SIZES;
  FOR(k, n) FOR(l, LANES) FOR(i, S) UNROLL FOR(f, NF)
    twists[i * columns + k * NF + f][l] = vector[UNKNOWN(k, l, i, f)];
}

static inline void apply_stored(const V *restrict B, const V *restrict twists, long columns, V *restrict de) {
  UNROLL FOR(k, NM) de[k] = ALL(0.0);
  FOR(c, columns) UNROLL FOR(k, NM) de[k] += B[c * NM + k] * twists[c];
}

/* Take a share of Newton's step at the points. Returns the largest weighted change of an unknown. */
double update(const Step *step, const Group *g, double share) {
  SIZES;
  V twists[S * columns], start[n][NN], arm[n][3], data[3 + ND], largest = ALL(0.0);
  FOR(b, g->batches) {
    load_twists(step, g, b, step->increment, twists);
    if (NA) load_start(step, g, b, start, arm, data);
    FOR(p, m) {
      const long point = b * m + p;
      V value[MOST_STAGES][NL], da[MOST_STAGES * NA + 1], de[NM];
      clear(value[0], S * NL);
      FOR(j, S) {
        apply_stored(STORED_B(point, j, 0), twists + j * columns, columns, de);
        FOR(i, S) if (COUPLED || i == j) vary_quantities(step, STORED_J(point, i), i, j, de, value[i]);
        FOR(k, NM) AT(e, j, point, NM)[k] += share * de[k];
      }
      eliminate(step, g, point, value, da);
      FOR(i, S) {
        V *y = AT(y, i, point, NM), *a = AT(a, i, point, NA), w[NW], weight[NA + 1];
        FOR(k, NM) y[k] += share * (AT(target, i, point, NM)[k] + value[i][k] - y[k]);
        if (!NA) continue;
        FOR(k, NA) a[k] += share * (da[i * NA + k] += AT(shift, i, point, NA)[k]);
        arguments(step, g, i, point, w);
        load_data(g, i, point, ND, data);
        settle(w, data, a, weight);
        FOR(k, NA) {
          const V change = EACH(fabs, weight[k] * da[i * NA + k]);
          largest = PICK(change > largest, change, largest);
        }
      }
    }
  }
  double result = 0.0;
  FOR(l, LANES) result = fmax(result, largest[l]);
  return result;
}

/* Add the totals, and keep the outputs if asked: at each stage, or else at the start of the step. */
void observe(const Step *step, const Group *g, long at_start, long keep) {
  SIZES;
  V start[n][NN], arm[n][3], data[3 + ND], w[NW], out[NO + 1], sums[MOST_STAGES][NT + 1];
  clear(sums[0], MOST_STAGES * (NT + 1));
  FOR(b, g->batches) {
    load_start(step, g, b, start, arm, data);
    FOR(p, m) FOR(i, at_start ? 1 : S) {
      const long point = b * m + p, stage = at_start ? S - 1 : i;
      if (at_start) {
        clear(w, NW);
        FOR(k, NM) w[k] = g->e0[point * NM + k], w[NM + k] = g->rate0[point * NM + k];
        FOR(k, NA) w[3 * NM + k] = g->a0[point * NA + k];
      } else {
        arguments(step, g, i, point, w);
      }
      load_data(g, stage, point, ND, data);
      report(w, data, AT(y, stage, point, NM), out);
      FOR(k, NT) sums[i][k] += g->weight[point] * out[k];
      if (keep) FOR(k, NO - NT) AT(outputs, i, point, NO - NT)[k] = out[NT + k];
    }
  }
  FOR(i, S) FOR(k, NT) FOR(l, LANES) step->totals[i * step->total_count + g->total_place[k]] += sums[i][k][l];
}
