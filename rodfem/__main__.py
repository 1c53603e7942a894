from rodfem.cli import main

raise SystemExit(main())
