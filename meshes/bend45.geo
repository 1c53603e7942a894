// The 45 degree bend of Bathe and Bolourchi: an arc of radius 100 in the xy plane.
Point(1) = {0, 0, 0};
Point(2) = {100 * Sin(Pi / 4), 100 * (1 - Cos(Pi / 4)), 0};
Point(3) = {0, 100, 0};
Circle(1) = {1, 3, 2};
Transfinite Curve{1} = 33;
Mesh.ElementOrder = 2;

Physical Curve("bend") = {1};
Physical Point("root") = {1};
Physical Point("tip") = {2};
