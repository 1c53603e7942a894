/* Vectors with one number for each of LANES patches; processor.py chooses how many. */
#include <math.h>
#include <string.h>

typedef double V __attribute__((vector_size(8 * LANES), aligned(8)));
typedef long long Mask __attribute__((vector_size(8 * LANES), aligned(8)));

#define FOR(i, n) for (long i = 0; i < (n); i++)
#define ALL(x) ((double)(x) - (V){0})
#define PICK(mask, yes, no) ((V)(((Mask)(mask) & (Mask)(yes)) | (~(Mask)(mask) & (Mask)(no))))
#define TRUTH(mask) PICK(mask, ALL(1.0), ALL(0.0))
#define EACH(f, x) ({ V r_; FOR(l_, LANES) r_[l_] = f((x)[l_]); r_; })
#define EACH2(f, x, y) ({ V r_; FOR(l_, LANES) r_[l_] = f((x)[l_], (y)[l_]); r_; })
