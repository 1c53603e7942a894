/* Sums of a function over all pairs of targets and sources, LANES targets at a time. */

static void load_lanes(long first, long count, long width, const double *rows, V *out) {
  FOR(l, LANES) FOR(i, width) out[i][l] = rows[(first + l < count ? first + l : count - 1) * width + i];
}

static void store_lanes(long first, long count, const V *values, double *rows) {
  FOR(l, LANES) if (first + l < count) FOR(i, 3) rows[(first + l) * 3 + i] = values[i][l];
}

/* For each of some sets, `targets` (targets, 4) and `sources` (sources, 4) with their `forces` (sources, 3). */
void sum_pairs(long sets, long n, long m, const double *targets, const double *sources, const double *forces, double *out) {
  FOR(set, sets) for (long first = 0; first < n; first += LANES) {
    V target[4], source[4], force[3], value[3], sum[3] = {0};
    load_lanes(first, n, 4, targets + set * n * 4, target);
    for (long j = set * m; j < (set + 1) * m; j++) {
      FOR(i, 4) source[i] = ALL(sources[4 * j + i]);
      FOR(i, 3) force[i] = ALL(forces[3 * j + i]);
      pair(target, source, force, value);
      FOR(i, 3) sum[i] += value[i];
    }
    store_lanes(first, n, sum, out + set * n * 3);
  }
}
