/* Transposes of the loops in patches.c, for a step of a collocation scheme that is linearised at its
 * solution. A "bar" is the derivative of the objective in the thing that it names.
 */
typedef struct {
  const double *seed;       /* (stage, total): bars of the totals */
  const double *multiplier; /* the adjoint solution, or NULL while its right-hand side is built */
  double *right, *start, *velocity; /* nodal bars: of the stages, the start pose and its twist */
  V *a, *data;              /* bars of the unknowns, at the step's end and then its start; of the data */
  const V *outputs;         /* bars of the outputs */
} Bars;

#define TRANSPOSED(k, row, column) bar[i][column] += J[k] * dual[row];

static void point_bars(const Step *step, const Group *g, const Bars *bars, long point, const V *twists, V *data,
                       V (*bar)[NW]) {
  SIZES;
  V w[MOST_STAGES][NW], duals[MOST_STAGES][NL], unknown[MOST_STAGES * NA + 1], datum[3 + ND];
  V *data_bars = bars->data + point * ND;
  FOR(i, S) {
    V seed[NO + 1], dual[NL];
    const V *J = STORED_J(point, i);
    FOR(k, NT) seed[k] = g->weight[point] * bars->seed[i * step->total_count + g->total_place[k]];
    FOR(k, NO - NT) seed[NT + k] = bars->outputs[(i * count + point) * (NO - NT) + k];
    arguments(step, g, i, point, w[i]);
    load_data(g, i, point, ND, data);
    report_bars(w[i], data, seed, bar[i], datum);
    clear(dual, NL);
    if (bars->multiplier) {
      FOR(f, ND) data_bars[i * count * ND + f] = datum[3 + f];
      apply_stored(STORED_B(point, i, 1), twists + i * columns, columns, dual);
      FOR(k, NM) dual[k] *= -g->weight[point];
      LAW_QUANTITIES(TRANSPOSED)
      LAW_UNKNOWNS(TRANSPOSED)
    }
    memcpy(duals[i], dual, sizeof dual);
  }
  FOR(j, S) FOR(k, NA) {
    unknown[j * NA + k] = bar[j][3 * NM + k] + (j == S - 1 ? bars->a[point * NA + k] : ALL(0.0));
    FOR(i, S) unknown[j * NA + k] += step->change[i][j] * bar[i][3 * NM + NA + k];
  }
  FOR(i, S) {
    V dual[NL];
    const V *J = STORED_J(point, i);
    clear(dual, NL);
    FOR(k, NA) {
      FOR(r, S * NA) dual[NM + k] -= STORED_INVERSE(point)[r * S * NA + i * NA + k] * unknown[r];
      duals[i][NM + k] = dual[NM + k];
    }
    if (NA) { LAW_QUANTITIES(TRANSPOSED) LAW_UNKNOWNS(TRANSPOSED) }
    if (!bars->multiplier) continue;
    load_data(g, i, point, ND, data);
    law_bars(w[i], data, duals[i], datum);
    FOR(f, ND) data_bars[i * count * ND + f] += datum[3 + f];
  }
}

/* Take the bars of the start's quantities and of their rates back to the nodes. */
static void start_bars(const Step *step, const Group *g, const Bars *bars, long b, V (*start)[NN], V (*arm)[3],
                       V *data, V (*quantity)[2 * NM]) {
  SIZES;
  V Q[n][NQ], rate[n][NQ], F[n][NQ], G[n][NQ], twist[n][NF], T[NF][NQ], U[NF][NQ], turning[NF][NF];
  FOR(k, n) motion(step, g, b, k, start[k], arm[k], step->velocity, Q[k], twist[k], rate[k]);
  clear(F[0], n * NQ);
  clear(G[0], n * NQ);
  FOR(p, m) {
    V z[NZ], dz[NZ], z_bar[NZ], dz_bar[NZ];
    load_data(g, 0, b * m + p, GEOMETRY, data);
    interpolate(g, b, p, Q, z);
    interpolate(g, b, p, rate, dz);
    quantity_rate_bars(z, dz, data, quantity[p], z_bar, dz_bar);
    distribute(g, b, p, z_bar, F);
    distribute(g, b, p, dz_bar, G);
  }
  FOR(k, n) {
    V pose[NF], velocity[NF];
    pull(start[k], start[k], arm[k], F[k], pose);
    pull(start[k], start[k], arm[k], G[k], velocity);
    node_tangents(start[k], start[k], arm[k], G[k], T[0], U[0], turning[0]);
    FOR(c, NF) FOR(f, NF) pose[c] += turning[c][f] * twist[k][f];
    FOR(l, LANES) FOR(f, NF) {
      bars->start[MOTION(k, l, f)] += pose[f][l];
      bars->velocity[MOTION(k, l, f)] += velocity[f][l];
    }
  }
}

void transpose(const Step *step, const Group *g, const Bars *bars) {
  SIZES;
  V start[n][NN], arm[n][3], data[3 + ND], twists[S * columns], right[MOST_STAGES][columns], at_start[m][2 * NM];
  FOR(b, g->batches) {
    load_start(step, g, b, start, arm, data);
    if (bars->multiplier) load_twists(step, g, b, bars->multiplier, twists);
    clear(right[0], S * columns);
    clear(at_start[0], m * 2 * NM);
    FOR(p, m) {
      const long point = b * m + p;
      V bar[MOST_STAGES][NW], e[NM];
      point_bars(step, g, bars, point, twists, data, bar);
      FOR(j, S) {
        FOR(k, NM) {
          V through_rates = ALL(0.0);
          FOR(i, S) through_rates += step->rate[i][j] * bar[i][NM + k] + step->acceleration[i][j] * bar[i][2 * NM + k];
          e[k] = bar[j][k] + through_rates;
          at_start[p][k] -= through_rates;
          at_start[p][NM + k] -= step->start_rate[j] * bar[j][2 * NM + k];
        }
        if (!bars->multiplier) add_transposed(STORED_B(point, j, 0), e, columns, right[j]);
      }
      if (bars->multiplier) FOR(k, NA) {
        bars->a[point * NA + k] = ALL(0.0);
        FOR(i, S) FOR(j, S) bars->a[point * NA + k] -= step->change[i][j] * bar[i][3 * NM + NA + k];
      }
    }
    if (bars->multiplier) start_bars(step, g, bars, b, start, arm, data, at_start);
    else FOR(k, n) FOR(j, S) FOR(l, LANES) FOR(f, NF) bars->right[UNKNOWN(k, l, j, f)] += right[j][k * NF + f][l];
  }
}
