/* Sums of the flow over all pairs of targets and sources, LANES targets at a time. */

/* Most pairs do not, and their formula is a third as long. */
static inline int overlap(const V *target, const V *source) {
  V clear = -(target[3] + source[3]) * (target[3] + source[3]);
  FOR(i, 3) clear += (target[i] - source[i]) * (target[i] - source[i]);
  const Mask touching = clear <= 0.0;
  long long any = 0;
  FOR(l, LANES) any |= touching[l];
  return any != 0;
}

/* In each of some sets, the motions of the n targets from `first` to before `last`, from loads on m sources. */
void sum_pairs(long sets, long n, long m, long first, long last, long wall, const double (*targets)[4],
               const double (*sources)[4], const double (*loads)[6], double (*out)[6]) {
  FOR(set, sets) for (long k = first; k < last; k += LANES) {
    V target[4], source[4], load[6], value[6], sum[6] = {0};
    FOR(l, LANES) FOR(i, 4) target[i][l] = targets[set * n + (k + l < last ? k + l : last - 1)][i];
    for (long j = set * m; j < (set + 1) * m; j++) {
      FOR(i, 4) source[i] = ALL(sources[j][i]);
      FOR(i, 6) load[i] = ALL(loads[j][i]);
      if (overlap(target, source)) near(target, source, load, value);
      else far(target, source, load, value);
      FOR(i, 6) sum[i] += value[i];
      if (wall) {
        image(target, source, load, value);
        FOR(i, 6) sum[i] += value[i];
      }
    }
    FOR(l, LANES) if (k + l < last) FOR(i, 6) out[set * n + k + l][i] = sum[i][l];
  }
}
