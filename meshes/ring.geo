// A ring of radius 0.1 in the xy plane, drawn as four arcs.
Point(1) = {0.1, 0, 0};
Point(2) = {0, 0.1, 0};
Point(3) = {-0.1, 0, 0};
Point(4) = {0, -0.1, 0};
Point(5) = {0, 0, 0};
Circle(1) = {1, 5, 2};
Circle(2) = {2, 5, 3};
Circle(3) = {3, 5, 4};
Circle(4) = {4, 5, 1};
Transfinite Curve{1:4} = 9;
Mesh.ElementOrder = 2;

Physical Curve("ring") = {1:4};
Physical Point("east") = {1};
Physical Point("west") = {3};
