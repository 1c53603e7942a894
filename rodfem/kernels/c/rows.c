/* From the points at which one piece is near things, to the rows of those that are needed. */

static inline long is_plane(const Feature *f) { return dot(f->m, f->m) > 0; }
static inline long is_line(const Feature *f) { return dot(f->t, f->t) > 0; }

/* Whether `other` is only the way on of the surface that `kept` touches, on which that is the nearest. */
static long continues(const Scene *scene, const Touch *kept, const Touch *other) {
  const Pair *pair = scene->pairs + other->pair, *own = scene->pairs + kept->pair;
  const double alike = dot(kept->n, other->n), size = kept->a.radius + fabs(kept->gap);
  if (alike > 1 - 1e-10 && apart(kept->b.p, other->b.p) < 1e-4 * size) return 1;
  if (pair->kind == PIECE_PIECE)
    return own->kind == PIECE_PIECE && other->b.border && alike > 0.9 && scene->pieces[pair->b].object == scene->pieces[own->b].object;
  Solid solid;
  double away[3];
  solid_at(scene, pair, scene->solids + pair->b, 1, &solid);
  if (solid.kind != TRIANGLE || !other->b.border) return 0;
  FOR(c, 3) {
    XYZ away[i] = solid.axes[c][i] - kept->b.p[i];
    if (dot(away, kept->n) > 1e-5 * norm(away) + 1e-9 * size) return 0;
  }
  return 1;
}

/* Whether a dip at the border of a triangle or a piece is none of the whole surface. */
static long is_covered(const Scene *scene, const Piece *piece, const Touch *all, long count, const Touch *dip) {
  Probe probe;
  const Pair *own = scene->pairs + dip->pair;
  if (own->kind == PIECE_PIECE) return fabs(dot(dip->n, dip->b.t) + dip->b.lean) > 0.05;
  const double alike = piece->outline == CORNERED && scene->solids[own->b].kind == TRIANGLE ? 0 : 0.8; /* corners reach far */
  FOR(n, count) {
    if (all[n].pair == dip->pair || dot(all[n].n, dip->n) < alike) continue;
    aim(scene, scene->pairs + all[n].pair, piece, 0, 1, &probe);
    Feature on;
    double normal[3];
    /* Only a triangle that has the same point can take over; the other side of a groove cannot. */
    if (probe.solid.kind == TRIANGLE && to_solid(&probe.solid, dip->b.p, &on, normal) > piece->skin[GIVE]) continue;
    probe_along(&probe, dip->a.v);
    const double lower = dip->gap - probe.touch.gap;
    if (lower > (probe.touch.b.border ? 1e-3 : -1e-6) * piece->skin[GIVE] && dot(probe.touch.n, dip->n) > alike) return 1;
  }
  return 0;
}

static int by_gap(const void *a, const void *b) {
  const Touch *first = a, *second = b;
  return first->gap != second->gap ? (first->gap > second->gap) * 2 - 1 : first->pair - second->pair;
}

static void drop_needless(const Scene *scene, const Piece *piece, Touch *all, long count) {
  qsort(all, count, sizeof(Touch), by_gap);
  FOR(n, count) {
    Touch *touch = all + n;
    const Pair *pair = scene->pairs + touch->pair;
    const long on_rod = pair->kind == PIECE_PIECE;
    const long cornered = piece->outline == CORNERED && pair->kind == PIECE_SOLID && scene->solids[pair->b].kind == TRIANGLE;
    touch->dropped = touch->a.border == 2 || touch->b.border == 2 || !norm(touch->n) ||
                     (touch->b.border && (touch->dip || on_rod || cornered) && is_covered(scene, piece, all, count, touch)) ||
                     (touch->b.border && !touch->dip && piece->outline == SHARP);
  }
  /* A dip that is hardly lower than a fixed point beside it adds nothing, unless it is at an edge. */
  FOR(n, count) FOR(m, count) {
    Touch *dip = all + n, *fixed = all + m;
    double sine[3];
    cross(dip->a.t, dip->b.t, sine);
    const long sharp = !is_plane(&dip->b) && (!is_line(&dip->b) || norm(sine) > 0.3);
    if (dip->dip && !dip->dropped && !fixed->dip && !fixed->dropped && dot(dip->n, fixed->n) > 0.999 && !sharp &&
        fixed->gap < dip->gap + 0.5 * piece->skin[GIVE] && piece->outline != SHARP)
      dip->dropped = 1;
  }
  FOR(n, count) {
    Touch *touch = all + n;
    const Pair *pair = scene->pairs + touch->pair;
    const long faceted = pair->kind == PIECE_SOLID && scene->solids[pair->b].kind == TRIANGLE;
    long beside = 0;
    FOR(m, touch->dropped ? 0 : n) {
      const Touch *kept = all + m;
      const double along = fabs(kept->a.v - touch->a.v);
      if (kept->dropped) continue;
      if (along < 1e-6) touch->dropped |= continues(scene, kept, touch) || (dot(kept->n, touch->n) > 0.9 && ++beside == MOST_AT_A_POINT);
      else if (kept->dip && dot(kept->n, touch->n) > (faceted ? 0.9999 : 0.9)) /* not the other side of a groove */
        touch->dropped |= apart(kept->a.p, touch->a.p) < 0.02 * piece->guard || (touch->a.v == 0 && !touch->dip && along < 0.6);
    }
  }
}

/* What stands for a section's own outline, where its ball `f` faces another feature along `out`. */
static long outline_at(const Line *line, long outline, const Feature *f, const Feature *other, const double *out, long small, Feature *found) {
  double across[3], outward[3], away[3], face[3];
  found[0] = *f;
  if (outline != RIBBON && outline != ELLIPSE && outline != CORNERED) return 1;
  value_at(line->across, f->v, across);
  if (outline == RIBBON) {
    if (is_plane(other)) return small; /* a wide face meets the corners first */
    XYZ found->m[i] = out[i], found->t[i] = 0;
    return 1;
  }
  if (outline == ELLIPSE) { /* its circle of curvature */
    const double width = norm(across), b = scalar_at(line->radius, f->v), least = 2 * b * b / (width + hypot(width, 2 * b));
    found->radius = pow(f->radius, 3) / (least * least);
    XYZ found->p[i] -= (found->radius - f->radius) * out[i];
    return 1;
  }
  value_at(line->outward, f->v, outward);
  long count = 0;
  if (!is_plane(other) && other->sign > 0) { /* a point or a line may lie on a face */
    XYZ away[i] = other->p[i] - f->p[i];
    const double along = dot(away, outward) / dot(outward, outward), up = dot(away, across) / dot(across, across);
    const long abreast = fabs(dot(out, f->t)) < 0.1;
    if (along < 1 || fabs(up) < 1) {
      count = 1;
      XYZ face[i] = along > fabs(up) ? outward[i] : copysign(1, up) * across[i];
      normalise(face);
      /* The face ends, so what lies far along it or slants down to it meets only the ball and the corners. */
      if (along >= 0 && abreast && fabs(dot(face, other->t)) < 0.1) XYZ found->m[i] = face[i], found->t[i] = 0;
      if (!is_line(other)) return 1;
    }
  }
  for (double side = -1; side < 2; side += 2) {
    XYZ away[i] = outward[i] + side * across[i];
    if (dot(away, out) < -0.1 * norm(away) && side * dot(across, out) < 0.5 * norm(across)) continue;
    found[count] = *f, found[count].radius = 0;
    XYZ found[count].p[i] += away[i];
    count++;
  }
  return count;
}

/* The gap as the contact term will see it. A corner is not where its ball was, so its lines may have far to slide. */
static double gap_after_slides(const Feature *a, const Feature *b, const double *n, const double *face) {
  double away[3], t[3], u[3];
  XYZ away[i] = a->p[i] - b->p[i];
  const double height = face ? dot(away, face) : 0, span = a->radius + b->radius;
  XYZ t[i] = face ? dot(a->t, face) * face[i] : a->t[i], u[i] = face ? dot(b->t, face) * face[i] : b->t[i];
  if (face) XYZ away[i] = height * face[i];
  const double bend_a = is_line(a) * dot(n, a->k), bend_b = -is_line(b) * dot(n, b->k), cosine = dot(t, u);
  const double lean_a = is_line(a) * a->lean, lean_b = is_line(b) * b->lean;
  const double along_b = fmax(dot(u, u) + span * bend_b, 0.03), pull = span * lean_b + dot(away, u);
  const double along_a = fmax(dot(t, t) + span * bend_a - cosine * cosine / along_b, 0.03);
  const double on_a = (span * lean_a - dot(away, t) + cosine * pull / along_b) / along_a, on_b = (pull + cosine * on_a) / along_b;
  XYZ away[i] += on_a * t[i] - on_b * u[i];
  if (b->sign * dot(away, n) < 0) return INFINITY;
  return b->sign * (norm(away) - b->radius) - a->radius + on_a * (0.5 * on_a * bend_a - lean_a) + on_b * (0.5 * on_b * bend_b - lean_b);
}

/* Keep the slides that are well posed, and move a feature back so far that no iterate gets behind it.
 * Returns the gap. */
static double settle(Feature *a, Feature *b, const double *n, long dip, double guard) {
  Feature *plane = is_plane(b) ? b : is_plane(a) ? a : NULL;
  if (is_plane(b)) XYZ a->m[i] = 0;
  const double *normal = plane ? plane->m : n, way = copysign(1, dot(normal, n));
  const double bends[] = {dot(n, a->k), -dot(n, b->k)}, curved = plane == b ? bends[0] : bends[1];
  double depth = fmax(guard * (plane ? 2 : is_line(a) && is_line(b) ? 1 : 0.25) - a->radius - b->radius, 0) * (b->sign > 0);
  if (plane && curved * guard > 0.02) depth = fmax(depth, 0.5 / curved);
  Feature *moved = plane ? plane : b;
  XYZ moved->p[i] += (moved == a ? 1 : -1) * way * depth * normal[i];
  moved->radius += depth;
  if (plane) XYZ plane->m[i] *= way * b->sign; /* from b to a */
  const double span = a->radius + b->radius;
  if (plane == a && span * bends[1] < 0.1) XYZ b->t[i] = 0;
  const double both = plane ? 0 : dot(a->t, b->t), second = fmax(!plane + span * bends[1], 0.03);
  if (dip != SMOOTH_DIP || b->sign < 0 || !plane + span * bends[0] - both * both / second < 0.1) XYZ a->t[i] = 0;
  return gap_after_slides(a, b, n, plane ? normal : NULL);
}

/* A feature in the stress-free axes of the piece that carries it, or in the world's if that is -1. */
static void write_side(const Scene *scene, long number, const Feature *f, const double *out, const double *origin, Row *row, long which) {
  Side *side = row->side + which;
  double q[4] = {1, 0, 0, 0}, center[3], point[3];
  XYZ center[i] = scene->shift[1][(long)row->member][i];
  if (number >= 0) {
    const Piece *piece = scene->pieces + number;
    section_at(scene, piece, 1, f->v, row->basis[which], q, center);
    value_at(scene->lines[1][number].axis, f->v, center);
    value_at(piece->home, f->v, side->arm);
    XYZ side->arm[i] -= origin[i];
    side->xi = between(piece->xi, f->v);
  }
  XYZ point[i] = f->p[i] - center[i];
  turn(q, -1, point, side->point), turn(q, -1, f->t, side->heading), turn(q, -1, f->m, side->face);
  side->radius = f->radius, side->piece = number;
  if (is_line(f)) side->bend = -dot(out, f->k), side->lean = f->lean;
}

static long write_rows(const Scene *scene, const Piece *piece, Touch *all, long count, long rows) {
  drop_needless(scene, piece, all, count);
  FOR(n, count) {
    const Touch *touch = all + n;
    const Pair *pair = scene->pairs + touch->pair;
    if (touch->dropped) continue;
    const long swapped = pair->kind == SOLID_BODY, on_rod = pair->kind == PIECE_PIECE;
    const long holder = on_rod ? pair->b : scene->solids[pair->b].piece;
    Feature firsts[3] = {touch->a}, seconds[3] = {touch->b};
    double inward[3];
    XYZ inward[i] = -touch->n[i];
    const long first_count = swapped ? 1 : outline_at(scene->lines[1] + pair->a, piece->outline, &touch->a, &touch->b, inward, holder >= 0, firsts);
    const long second_count = on_rod ? outline_at(scene->lines[1] + holder, scene->pieces[holder].outline, &touch->b, &touch->a, touch->n, 0, seconds) : 1;
    FOR(f, first_count) FOR(g, second_count) {
      Feature a = firsts[f], b = seconds[g];
      const double gap = settle(&a, &b, touch->n, touch->dip, piece->guard);
      if (gap > scene->margin * piece->guard || rows++ >= scene->capacity) continue;
      Row *row = memset(scene->rows + rows - 1, 0, sizeof(Row));
      const double *origin = scene->reference[scene->nodes[piece->first]];
      if (swapped) XYZ a.m[i] = -a.m[i], b.m[i] = -b.m[i];
      row->member = pair->member, row->key = piece->key, row->sign = b.sign, row->gap = gap / piece->skin[GIVE];
      write_side(scene, swapped ? -1 : pair->a, &a, inward, origin, row, swapped);
      write_side(scene, holder, &b, touch->n, origin, row, !swapped);
      value_at(piece->forward, a.v, row->forward);
      memcpy(row->skin, piece->skin, sizeof row->skin);
      row->s = between(piece->s, a.v), row->scale = fmax(piece->s[1] - piece->s[0], piece->guard);
      XYZ row->normal[i] = swapped ? inward[i] : touch->n[i], row->place[i] = origin[i] + row->side->arm[i] + row->side->point[i];
    }
  }
  return rows;
}
