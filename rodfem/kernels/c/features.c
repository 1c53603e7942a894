/* The nearest feature of a solid, or of a strand of a rod, to a point. The structures mirror those of
 * kernels/proximity.py.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, n) for (long i = 0; i < (n); i++)
#define XYZ FOR(i, 3)
#define POINTS 5

enum { ROUND, PIPE, BOX, CYLINDER, TRIANGLE };
enum { CIRCLE, RIBBON, ELLIPSE, CORNERED, SHARP, RAIL };

/* A triangle has its corners for axes. `piece` is the first of the body that carries it, or -1. */
typedef struct {
  double center[3], axes[3][3], half[3], radius, reach;
  long kind, piece;
} Solid;

/* A piece of a strand as it lies, in powers of v from -1 to 1. A ribbon is swept from -across to across,
 * and a cornered rail has the corners x + outward ± across. */
typedef struct {
  double x[POINTS][3], axis[POINTS][3], across[POINTS][3], outward[POINTS][3], radius[POINTS], bore[POINTS];
  double spread, sag, reach;
} Line;

/* All that is within `radius` of a point, of a line along t, or of a plane with the normal m. The line has
 * the curvature k, and its radius grows by `lean`. A feature on the `border` may belong to a neighbour. */
typedef struct {
  double p[3], t[3], m[3], k[3], radius, lean, v, sign;
  long border;
} Feature;

static inline double dot(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
static inline double norm(const double *a) { return sqrt(dot(a, a)); }
static inline double clip(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

static inline double apart(const double *a, const double *b) {
  double d[3];
  XYZ d[i] = a[i] - b[i];
  return norm(d);
}

static inline void cross(const double *a, const double *b, double *out) {
  XYZ out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

static inline double normalise(double *a) {
  const double size = norm(a), factor = size > 0 ? 1 / size : 0;
  XYZ a[i] *= factor;
  return size;
}

/* The direction from one point to another, and their distance. */
static inline double toward(const double *from, const double *to, double *n) {
  XYZ n[i] = to[i] - from[i];
  return normalise(n);
}

/* v turned by a quaternion of any norm or, if `way` is -1, turned back. */
static inline void turn(const double *q, double way, const double *v, double *out) {
  double once[3], twice[3];
  const double factor = 2 / (q[0] * q[0] + dot(q + 1, q + 1));
  cross(q + 1, v, once);
  cross(q + 1, once, twice);
  XYZ out[i] = v[i] + factor * (way * q[0] * once[i] + twice[i]);
}

static inline void value_at(const double (*c)[3], double v, double *out) {
  XYZ out[i] = c[0][i] + v * (c[1][i] + v * (c[2][i] + v * (c[3][i] + v * c[4][i])));
}

static inline double scalar_at(const double *c, double v) { return c[0] + v * (c[1] + v * (c[2] + v * (c[3] + v * c[4]))); }

/* A zero of a function that is negative at `low` and is not at `high`. It is last called at that zero. */
static double root(double (*f)(void *, double), void *given, double low, double below, double high, double above) {
  const double enough = fmin(1e-9, -0.1 * below);
  double x = high;
  for (long n = 0, side = 0; n < 70; n++) {
    x = n % 4 == 3 || above == 0 ? 0.5 * (low + high) : (low * above - high * below) / (above - below);
    const double value = f(given, x);
    if (fabs(value) < enough || high - low < 1e-13) break;
    if (value < 0) low = x, below = value, above *= side < 0 ? 0.5 : 1, side = -1;
    else high = x, above = value, below *= side > 0 ? 0.5 : 1, side = 1;
  }
  return x;
}

/* The place from -1 to 1 at which a convex function with this slope is least. */
static double least_of(double (*slope)(void *, double), void *given) {
  const double below = slope(given, -1);
  if (below >= 0) return -1;
  const double above = slope(given, 1);
  return above <= 0 ? 1 : root(slope, given, -1, below, 1, above);
}

/* The ball at v, and at y across a ribbon. Returns the speed in v; `aside` gets the slopes in y of its
 * centre and its radius. */
static double on_line(const Line *line, long outline, double v, double y, Feature *f, double *aside) {
  double c[POINTS][3];
  FOR(n, POINTS) XYZ c[n][i] = line->x[n][i] + y * line->across[n][i];
  value_at(c, v, f->p);
  XYZ {
    f->t[i] = c[1][i] + v * (2 * c[2][i] + v * (3 * c[3][i] + v * 4 * c[4][i]));
    f->k[i] = 2 * c[2][i] + v * (6 * c[3][i] + v * 12 * c[4][i]);
    f->m[i] = 0;
  }
  const double speed = normalise(f->t), per = speed > 0 ? 1 / speed : 0, along = dot(f->k, f->t), *r = line->radius;
  XYZ f->k[i] = (f->k[i] - along * f->t[i]) * per * per;
  f->radius = scalar_at(r, v), f->lean = (r[1] + v * (2 * r[2] + v * (3 * r[3] + v * 4 * r[4]))) * per;
  f->v = v, f->sign = 1, f->border = 0;
  if (!aside) return speed;
  value_at(line->across, v, aside);
  const double width = norm(aside);
  const double flat = outline == ELLIPSE ? 2 * width / (width + hypot(width, 2 * f->radius)) : 0;
  const double share = sqrt(1 - flat * y * y);
  aside[3] = -f->radius * flat * y / share;
  f->radius *= share, f->lean *= share;
  return speed;
}

static inline long is_wide(long outline) { return outline == RIBBON || outline == ELLIPSE; }

typedef struct {
  const Line *line;
  long outline;
  const double *x;
  double v, speed, *n;
  Feature *f;
} Nearing;

static double nearing_slope(void *given, double y) {
  Nearing *to = given;
  double aside[4];
  to->speed = on_line(to->line, to->outline, to->v, y, to->f, aside);
  toward(to->f->p, to->x, to->n);
  return -(dot(to->n, aside) + aside[3]) / to->f->radius;
}

/* Each of these gives the feature nearest to x and the normal n there, and returns the distance. This one
 * is for a ball of radius `size`, which may fit in a tube's bore. `caps` has a bit for each end of the rod. */
static double to_line(const Line *line, long outline, long caps, const double *x, double size, Feature *f, double *n) {
  double away[3], y = 0;
  XYZ away[i] = x[i] - line->x[0][i];
  Nearing to = {line, outline, x, clip(dot(away, line->x[1]) / dot(line->x[1], line->x[1]), -1, 1), 0, n, f};
  double distance;
  FOR(round, 12) {
    if (is_wide(outline)) y = least_of(nearing_slope, &to);
    else to.speed = on_line(line, outline, to.v, 0, f, NULL);
    distance = toward(f->p, x, n);
    const double slide = distance * (dot(n, f->t) + f->lean) / fmax(1 - distance * dot(n, f->k), 0.3);
    const double next = clip(to.v + slide / to.speed, -1, 1);
    if (fabs(next - to.v) * to.speed < 1e-7 * f->radius) break;
    to.v = next;
  }
  const long capped = (f->v == -1 && caps & 1) || (f->v == 1 && caps & 2);
  f->border = fabs(y) == 1 ? 2 : fabs(f->v) == 1 && !capped;
  const double bore = scalar_at(line->bore, f->v);
  if (bore > size && capped) { /* the lip of its mouth is half a torus */
    const double along = dot(n, f->t), middle = 0.5 * (f->radius + bore);
    double outward[3], axis[3];
    XYZ axis[i] = f->t[i], outward[i] = n[i] - along * axis[i];
    if (!normalise(outward)) return hypot(distance, middle) - (f->radius - middle);
    XYZ f->p[i] += middle * outward[i], f->k[i] = -outward[i] / middle;
    cross(axis, outward, f->t);
    f->radius -= middle, f->lean = 0;
    return toward(f->p, x, n) - f->radius;
  }
  if (capped) {
    XYZ f->t[i] = f->k[i] = 0;
    f->lean = 0;
  }
  if (bore <= size) return distance - f->radius;
  const double along = f->border ? distance * dot(n, f->t) : 0, middle = 0.5 * (bore + f->radius);
  const double radial = sqrt(fmax(distance * distance - along * along, 0)), gap = hypot(along, radial - middle) - (middle - bore);
  if (radial < middle) {
    XYZ n[i] = -n[i], f->k[i] = 0;
    f->radius = bore, f->sign = -1, f->lean = 0;
  }
  return gap;
}

static double to_segment(const double *from, const double *to, const double *x, Feature *f, double *n) {
  double away[3];
  const double length = toward(from, to, f->t);
  XYZ away[i] = x[i] - from[i];
  const double along = dot(away, f->t);
  XYZ f->p[i] = from[i] + clip(along, 0, length) * f->t[i];
  if (along <= 0 || along >= length) XYZ f->t[i] = 0;
  return toward(f->p, x, n);
}

static double to_triangle(const double (*corner)[3], const double *x, Feature *f, double *n) {
  double edge[3][3], normal[3], away[3], side[3], least = INFINITY;
  FOR(e, 3) XYZ edge[e][i] = corner[(e + 1) % 3][i] - corner[e][i];
  cross(edge[0], edge[1], normal);
  const long flat = normalise(normal) > 1e-9 * dot(edge[0], edge[0]);
  FOR(e, 3) {
    XYZ away[i] = x[i] - corner[e][i];
    cross(edge[e], away, side);
    if (flat && dot(side, normal) >= 0) continue;
    Feature on_edge = *f;
    const double distance = to_segment(corner[e], corner[(e + 1) % 3], x, &on_edge, side);
    if (distance < least) least = distance, *f = on_edge, f->border = 1, memcpy(n, side, sizeof side);
  }
  if (f->border) return least;
  const double height = dot(away, normal);
  XYZ f->m[i] = n[i] = copysign(1, height) * normal[i], f->p[i] = x[i] - height * normal[i];
  return fabs(height);
}

static double to_solid(const Solid *solid, const double *x, Feature *f, double *n) {
  *f = (Feature){.radius = solid->radius, .sign = 1};
  if (solid->kind == TRIANGLE) return to_triangle(solid->axes, x, f, n);
  const double (*axes)[3] = solid->axes, *half = solid->half;
  double away[3], local[3], past[3], outward[3];
  XYZ away[i] = x[i] - solid->center[i];
  XYZ local[i] = dot(away, axes[i]), past[i] = fabs(local[i]) - half[i];
  XYZ f->p[i] = solid->center[i] + clip(local[0], -half[0], half[0]) * axes[0][i];
  long face = -1;
  if (solid->kind == BOX) {
    FOR(a, 2) XYZ f->p[i] += clip(local[a + 1], -half[a + 1], half[a + 1]) * axes[a + 1][i];
    const long outside = (past[0] > 0) + (past[1] > 0) + (past[2] > 0);
    FOR(a, 3) if (outside == 2 && past[a] <= 0) XYZ f->t[i] = axes[a][i];
    FOR(a, 3) if (outside < 2 && (face < 0 || past[a] > past[face])) face = a;
  } else if (solid->kind == CYLINDER) {
    XYZ outward[i] = away[i] - local[0] * axes[0][i];
    const double off = normalise(outward) - half[1];
    if (past[0] > 0 && off > 0) {
      XYZ f->p[i] += half[1] * outward[i], f->k[i] = -outward[i] / half[1];
      cross(axes[0], outward, f->t);
    } else if (past[0] > off) face = 0;
    else f->radius += half[1], memcpy(f->t, axes[0], sizeof f->t);
  } else if (past[0] < 0) memcpy(f->t, axes[0], sizeof f->t);
  if (face >= 0) {
    XYZ f->m[i] = n[i] = copysign(1, local[face]) * axes[face][i], f->p[i] = x[i] - past[face] * n[i];
    return past[face] - f->radius;
  }
  const double distance = toward(f->p, x, n);
  if (solid->kind != PIPE) return distance - f->radius;
  XYZ n[i] = -n[i];
  f->sign = -1;
  return f->radius - distance;
}
