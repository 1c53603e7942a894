/* Where pieces of rods and bodies come near solids and each other. No physics is here: each row that is
 * found holds the data of one point of the contact term.
 *
 * A piece is tested at its middle, at the ends of its rod, and wherever its gap has a dip.
 */
#include "features.c"

#define MOST_NODES 11
#define MOST_AT_A_POINT 4
#define DEEPEST 0.7 /* of the guard: how far a step may go into something before that is in its equations */
#define GRAZE 0.05  /* the same for what it would pass and leave behind */

enum { START_CAP = 1, END_CAP = 2, MIDDLE = 4 };
enum { PIECE_SOLID, PIECE_PIECE, SOLID_BODY };
enum { GIVE, SKIN = 7 };
enum { SMOOTH_DIP = 1, KINK };

/* Stress-free, in powers of v. `home` is the line that the nodes carry, from which the strand is `offset`. */
typedef struct {
  double home[POINTS][3], forward[POINTS][3], offset[POINTS][3], across[POINTS][3], outward[POINTS][3];
  double radius[POINTS], bore[POINTS], xi[2], s[2], guard, skin[SKIN];
  long first, count, object, key, outline, ends, previous;
} Piece;

typedef struct { double arm[3], point[3], heading[3], face[3], radius, bend, lean, piece, xi; } Side;

typedef struct {
  double member, key, normal[3], place[3], scale, gap;
  Side side[2];
  double forward[3], sign, s, skin[SKIN], basis[2][MOST_NODES];
} Row;

typedef struct { long kind, a, b, member; } Pair;

/* The arrays of two are for the start and the end of a step. */
typedef struct {
  long piece_count, pair_count, capacity, followed_count;
  double margin, share;
  const Piece *pieces;
  const Solid *solids;
  const Pair *pairs;
  const long *nodes, *busy, *followed;
  const double (*reference)[3], (*lobatto)[MOST_NODES], (*fit)[POINTS], (*balls)[4], (*pose[2])[7], (*shift[2])[3];
  Line *lines[2];
  Row *rows;
} Scene;

static void basis_at(const Scene *scene, const Piece *piece, double xi, double *basis) {
  const double *x = scene->lobatto[piece->count - 1];
  FOR(k, piece->count) {
    double above = 1, below = 1;
    FOR(j, piece->count) if (j != k) above *= xi - x[j], below *= x[k] - x[j];
    basis[k] = above / below;
  }
}

static inline double between(const double *ends, double v) { return 0.5 * (ends[0] * (1 - v) + ends[1] * (1 + v)); }

/* The turn q and the centre of the section at v, with the nodes' dual quaternions mixed as the kernels do. */
static void section_at(const Scene *scene, const Piece *piece, long when, double v, double *basis, double *q, double *x) {
  const long *nodes = scene->nodes + piece->first;
  const double *first = scene->reference[nodes[0]], *moved = scene->pose[when][nodes[0]] + 4;
  double d[4] = {0}, home[3], twisted[3];
  basis_at(scene, piece, between(piece->xi, v), basis);
  value_at(piece->home, v, home);
  FOR(c, 4) q[c] = 0;
  FOR(k, piece->count) {
    const double *node = scene->pose[when][nodes[k]];
    double sum[3], change[3];
    XYZ change[i] = node[4 + i] - moved[i], sum[i] = 2 * (scene->reference[nodes[k]][i] - first[i]) + change[i];
    cross(sum, node + 1, twisted);
    FOR(c, 4) q[c] += basis[k] * node[c];
    d[0] -= basis[k] * dot(change, node + 1);
    XYZ d[1 + i] += basis[k] * (node[0] * change[i] + twisted[i]);
  }
  XYZ home[i] -= first[i];
  turn(q, 1, home, x);
  cross(q + 1, d + 1, twisted);
  XYZ x[i] += (q[0] * d[1 + i] - d[0] * q[1 + i] + twisted[i]) / (q[0] * q[0] + dot(q + 1, q + 1)) + first[i] + moved[i];
}

static void measure_line(Line *line) {
  line->sag = 2 * (norm(line->x[2]) + norm(line->x[3]) + norm(line->x[4]));
  line->spread = norm(line->x[1]) + 0.5 * line->sag, line->reach = 0;
  FOR(n, POINTS) line->reach += fabs(line->radius[n]) + norm(line->across[n]);
}

/* Lay out the pieces that are followed. Returns whether one has left its ball. */
long place(const Scene *scene, long when) {
  long left = 0;
  FOR(f, scene->followed_count) {
    const long p = scene->followed[f];
    const Piece *piece = scene->pieces + p;
    Line *line = scene->lines[when] + p;
    double found[POINTS][4][3] = {0}, basis[MOST_NODES], q[4], own[3];
    const long parts = piece->outline == CIRCLE && piece->count > 1 ? 1 : 4;
    FOR(n, POINTS) {
      const double v = scene->fit[POINTS][n];
      section_at(scene, piece, when, v, basis, q, found[n][1]);
      if (parts > 1) {
        value_at(piece->offset, v, own), turn(q, 1, own, found[n][0]);
        value_at(piece->across, v, own), turn(q, 1, own, found[n][2]);
        value_at(piece->outward, v, own), turn(q, 1, own, found[n][3]);
      }
      XYZ found[n][0][i] += found[n][1][i];
    }
    double (*powers)[POINTS][3] = (void *)line;
    FOR(part, parts) FOR(m, POINTS) XYZ {
      powers[part][m][i] = m ? 0 : found[2][part][i];
      if (m) FOR(n, POINTS) powers[part][m][i] += scene->fit[m][n] * (found[n][part][i] - found[2][part][i]);
    }
    if (parts == 1) memcpy(line->axis, line->x, sizeof line->x);
    memcpy(line->radius, piece->radius, sizeof line->radius), memcpy(line->bore, piece->bore, sizeof line->bore);
    measure_line(line);
    const double size = line->spread + line->reach + scene->margin * piece->guard;
    left |= !(apart(line->x[0], scene->balls[p]) + size <= scene->balls[p][3]);
  }
  return left;
}

static void solid_at(const Scene *scene, const Pair *pair, const Solid *solid, double t, Solid *out) {
  *out = *solid;
  if (solid->piece < 0) {
    XYZ {
      const double shift = (1 - t) * scene->shift[0][pair->member][i] + t * scene->shift[1][pair->member][i];
      out->center[i] += shift;
      if (solid->kind == TRIANGLE) FOR(a, 3) out->axes[a][i] += shift;
    }
    return;
  }
  const long node = scene->nodes[scene->pieces[solid->piece].first];
  double q[4];
  FOR(c, 4) q[c] = (1 - t) * scene->pose[0][node][c] + t * scene->pose[1][node][c];
  XYZ out->center[i] = (1 - t) * scene->lines[0][solid->piece].x[0][i] + t * scene->lines[1][solid->piece].x[0][i];
  FOR(a, 3) turn(q, 1, solid->axes[a], out->axes[a]);
}

static const Line *line_at(const Scene *scene, long piece, double t, Line *out) {
  if (t == 0 || t == 1) return scene->lines[(long)t] + piece;
  const double *before = (double *)(scene->lines[0] + piece), *after = (double *)(scene->lines[1] + piece);
  FOR(c, sizeof(Line) / 8) ((double *)out)[c] = before[c] + t * (after[c] - before[c]);
  return out;
}

/* The normal n points from b to a, and `slope` is that of the gap along a. */
typedef struct {
  Feature a, b;
  double n[3], gap, slope, y;
  long pair, dip, dropped;
} Touch;

/* A pair at one time. A solid of the world has its edge for a piece. */
typedef struct {
  const Piece *piece, *other;
  const Line *line, *other_line, *line_before;
  Line own_line, own_other, own_before;
  Solid solid, solid_before;
  double v;
  Touch touch;
} Probe;

static double probe_across(void *given, double y) {
  Probe *probe = given;
  Touch *touch = &probe->touch;
  const Piece *piece = probe->piece, *other = probe->other;
  double aside[4], gap, was[3];
  on_line(probe->line, piece->outline, probe->v, y, &touch->a, is_wide(piece->outline) ? aside : NULL);
  if (other) gap = to_line(probe->other_line, other->outline, other->ends, touch->a.p, touch->a.radius, &touch->b, touch->n);
  else gap = to_solid(&probe->solid, touch->a.p, &touch->b, touch->n);
  if (piece->outline == SHARP && probe->solid.kind == TRIANGLE && !touch->b.border && gap < piece->guard) {
    /* An edge is too thin to tell the side of a face that it is on, so it stays on that of its body. */
    value_at(probe->line_before->x, probe->v, was);
    XYZ was[i] += 1e-2 * (probe->line_before->axis[0][i] - was[i]) - probe->solid_before.axes[0][i];
    if (dot(was, touch->n) < 0) {
      XYZ touch->b.m[i] = touch->n[i] = -touch->n[i];
      gap = -gap;
    }
  }
  touch->gap = gap - touch->a.radius, touch->slope = dot(touch->n, touch->a.t) - touch->a.lean, touch->y = y;
  const double both = touch->a.radius + touch->b.radius + (other ? probe->line->reach - probe->line->radius[0] : 0);
  if (other && other->object == piece->object && fabs(between(piece->s, probe->v) - between(other->s, touch->b.v)) < 1.7 * both)
    touch->gap = fmax(touch->gap, 0.7 * both), touch->slope = 0;
  return is_wide(piece->outline) ? (dot(touch->n, aside) - aside[3]) / touch->a.radius : 0;
}

static double probe_along(void *given, double v) {
  Probe *probe = given;
  probe->v = v;
  if (!is_wide(probe->piece->outline)) probe_across(probe, 0);
  else if (fabs(least_of(probe_across, probe)) == 1) probe->touch.a.border = 2;
  return probe->touch.slope;
}

static long edge_count(const Solid *solid) { return solid->kind == TRIANGLE ? 3 : solid->kind == ROUND; }

/* An edge of a solid of the world, as far as it is near a body. */
static void edge_of(const Solid *solid, long edge, const Solid *body, Line *line) {
  memset(line, 0, sizeof *line);
  double t[3], away[3], from[3], half = solid->half[0];
  XYZ t[i] = solid->axes[0][i], from[i] = solid->center[i];
  if (solid->kind == TRIANGLE) {
    half = 0.5 * toward(solid->axes[edge], solid->axes[(edge + 1) % 3], t);
    XYZ from[i] = solid->axes[edge][i] + half * t[i];
  }
  XYZ away[i] = body->center[i] - from[i];
  const double reach = 3 * (body->reach + solid->radius), ends[] = {clip(dot(away, t) - reach, -half, half), clip(dot(away, t) + reach, -half, half)};
  XYZ line->x[0][i] = from[i] + between(ends, 0) * t[i], line->x[1][i] = 0.5 * (ends[1] - ends[0]) * t[i];
  line->radius[0] = solid->radius;
  measure_line(line);
}

static void aim(const Scene *scene, const Pair *pair, const Piece *piece, long edge, double t, Probe *probe) {
  probe->piece = piece, probe->other = NULL, probe->solid.kind = ROUND;
  if (pair->kind == PIECE_PIECE) probe->other = scene->pieces + pair->b, probe->other_line = line_at(scene, pair->b, t, &probe->own_other);
  else solid_at(scene, pair, scene->solids + pair->b, t, &probe->solid);
  if (pair->kind == SOLID_BODY) {
    Solid world;
    solid_at(scene, pair, scene->solids + pair->a, t, &world);
    edge_of(&world, edge, &probe->solid, &probe->own_line);
    probe->line = &probe->own_line;
    return;
  }
  probe->line = line_at(scene, pair->a, t, &probe->own_line), probe->line_before = scene->lines[0] + pair->a;
  if (piece->outline == SHARP && probe->solid.kind == TRIANGLE) solid_at(scene, pair, scene->solids + pair->b, 0, &probe->solid_before);
}

/* A lower bound on the gap. */
static double clearance(Probe *probe) {
  const Line *line = probe->line;
  double away[3];
  const double *center = probe->other ? probe->other_line->x[0] : probe->solid.center;
  const double reach = probe->other ? probe->other_line->spread + probe->other_line->reach : probe->solid.reach;
  XYZ away[i] = center[i] - line->x[0][i];
  const double along = line->spread > 0 ? clip(dot(away, line->x[1]) / dot(line->x[1], line->x[1]), -1, 1) : 0;
  XYZ away[i] -= along * line->x[1][i];
  return norm(away) - line->sag - line->reach - reach;
}

/* Test a piece. Returns its least gap, and adds its points that are within the margin to `found`. */
static double scan(Probe *probe, double margin, Touch *found, long *count) {
  const long ends = probe->piece->ends, intervals = probe->line->spread > 0 ? 4 : 0;
  Touch at[5];
  double least = INFINITY;
  FOR(n, intervals + 1) {
    probe_along(probe, 0.5 * n - 1);
    at[n] = probe->touch, at[n].dip = 0, least = fmin(least, at[n].gap);
    at[n].dropped = !(ends & (n == 0 ? START_CAP : n == 4 ? END_CAP : n == 2 ? MIDDLE : 0));
  }
  FOR(n, intervals) {
    if (!(at[n].slope < -1e-9 && at[n + 1].slope >= 0) || at[n].gap + at[n].slope * probe->line->spread > margin) continue;
    const double v = root(probe_along, probe, 0.5 * n - 1, at[n].slope, 0.5 * n - 0.5, at[n + 1].slope);
    least = fmin(least, probe->touch.gap);
    if (found && probe->touch.gap < margin) found[*count] = probe->touch, found[*count].dropped = 0, found[(*count)++].dip = SMOOTH_DIP;
  }
  if (found && probe->piece->previous && at[0].gap < margin && at[0].slope >= 0) { /* a dip where two pieces meet */
    Feature before;
    on_line(probe->line + probe->piece->previous, probe->piece->outline, 1, at[0].y, &before, NULL);
    if (dot(at[0].n, before.t) - before.lean < 0) at[0].dip = at[0].slope > 1e-6 ? KINK : SMOOTH_DIP, at[0].dropped = 0;
  }
  if (found) FOR(n, intervals + 1) if (!at[n].dropped && at[n].gap < margin) found[(*count)++] = at[n];
  return least;
}

/* How the middle of one side of a pair moves in the step. Returns the most that its other points add. */
static double motion_of(const Scene *scene, const Pair *pair, long is_piece, long number, double *middle) {
  const Solid *solid = is_piece ? NULL : scene->solids + number;
  if (solid && solid->piece < 0) {
    XYZ middle[i] = scene->shift[1][pair->member][i] - scene->shift[0][pair->member][i];
    return 0;
  }
  const long piece = solid ? solid->piece : number, node = scene->nodes[scene->pieces[piece].first];
  const Line *before = scene->lines[0] + piece, *after = scene->lines[1] + piece;
  XYZ middle[i] = after->x[0][i] - before->x[0][i];
  const double *q = scene->pose[0][node], *r = scene->pose[1][node];
  if (solid) return 2 * hypot(q[0] - r[0], apart(q + 1, r + 1)) * norm(solid->half);
  double more = apart(after->across[0], before->across[0]);
  FOR(n, POINTS - 1) more += apart(after->x[n + 1], before->x[n + 1]);
  return more;
}

/* The share of the step in which a pair stays above a depth, by conservative advancement. */
static double clear_share(const Scene *scene, const Pair *pair, const Piece *piece, long edge, double motion, double depth) {
  Probe probe;
  for (double t = 0; t < scene->share;) {
    aim(scene, pair, piece, edge, t, &probe);
    double gap = clearance(&probe);
    if (gap < probe.line->spread + probe.line->reach) gap = scan(&probe, INFINITY, NULL, NULL);
    if (gap < -depth && t > 0) return t;
    t += fmax(gap + depth, 0.25 * piece->guard) / motion;
  }
  return 1;
}

#include "rows.c"

/* Whether the pieces of a pair are on a stretch of one rod that is too straight to touch itself. */
static long in_line(const Scene *scene, const Pair *pair) {
  const Piece *a = scene->pieces + pair->a, *b = scene->pieces + pair->b;
  if (pair->kind != PIECE_PIECE || a->object != b->object) return 0;
  const double along = fabs(between(a->s, 0) - between(b->s, 0));
  FOR(when, 2) if (apart(scene->lines[when][pair->a].axis[0], scene->lines[when][pair->b].axis[0]) < 0.8 * along) return 0;
  return 1;
}

/* Fill the rows, and return how many there are, or would be. `share` is under 1 if the step goes too deep.
 * Pairs are sorted by their first piece and their member. */
long search(Scene *scene) {
  long rows = 0, count = 0, room = 0;
  Touch *found = NULL;
  Probe probe;
  scene->share = 1;
  FOR(p, scene->pair_count) {
    const Pair *pair = scene->pairs + p;
    const long of_world = pair->kind == SOLID_BODY;
    const Piece *piece = scene->pieces + (of_world ? scene->solids[pair->b].piece : pair->a);
    Piece edge_piece;
    if (of_world) edge_piece = *piece, edge_piece.ends = START_CAP | END_CAP, piece = &edge_piece;
    double first[3], second[3];
    const double turning = motion_of(scene, pair, !of_world, pair->a, first) + motion_of(scene, pair, pair->kind == PIECE_PIECE, pair->b, second);
    const double motion = turning + apart(first, second);
    const double margin = (scene->margin + 0.5 * (piece->outline == CORNERED)) * piece->guard;
    FOR(edge, in_line(scene, pair) ? 0 : of_world ? edge_count(scene->solids + pair->a) : 1) {
      aim(scene, pair, piece, edge, 1, &probe);
      if (clearance(&probe) > margin + motion) continue;
      if (count + 8 > room) found = realloc(found, (room = 2 * room + 64) * sizeof(Touch));
      const long before = count;
      const double gap = scan(&probe, margin + 0.5 * (probe.other && probe.other->outline == CORNERED) * piece->guard, found, &count);
      for (long n = before; n < count; n++) found[n].pair = p;
      const double guard = probe.other ? fmin(piece->guard, probe.other->guard) : piece->guard;
      const double depth = (gap > margin && !scene->busy[piece->object] ? GRAZE : DEEPEST) * guard;
      if (motion > 0 && (gap < -depth || (motion > 0.6 * guard && gap < motion))) {
        double share = clear_share(scene, pair, piece, edge, motion, depth);
        scene->share = fmin(scene->share, gap < -depth ? fmin(share, 0.7) : share);
      }
    }
    if (p + 1 == scene->pair_count || of_world || memcmp(pair, pair + 1, 16) || pair->member != pair[1].member) {
      if (count) rows = write_rows(scene, piece, found, count, rows);
      count = 0;
    }
  }
  free(found);
  return rows;
}

/* The least gap of each pair at the end, over its guard. */
void gaps(const Scene *scene, double *out) {
  Probe probe;
  FOR(p, scene->pair_count) {
    const Piece *piece = scene->pieces + scene->pairs[p].a;
    aim(scene, scene->pairs + p, piece, 0, 1, &probe);
    out[p] = scan(&probe, INFINITY, NULL, NULL) / piece->guard;
  }
}

/* For each old row, of `size` numbers, the new one that has taken its place, or -1. The new ones are sorted by key. */
void heirs(long old_count, long size, const double *marks, long count, const Row *rows, long *out) {
  FOR(o, old_count) {
    const Row *old = (const Row *)(marks + o * size);
    long low = 0, high = count;
    while (low < high)
      if (rows[(low + high) / 2].key < old->key - 2) low = (low + high) / 2 + 1;
      else high = (low + high) / 2;
    double least = 2.5;
    out[o] = -1;
    for (long n = low; n < count && rows[n].key <= old->key + 2; n++) {
      const double cost = apart(rows[n].place, old->place) / old->scale + 3 * apart(rows[n].normal, old->normal);
      if (rows[n].member == old->member && cost < least) least = cost, out[o] = n;
    }
  }
}
