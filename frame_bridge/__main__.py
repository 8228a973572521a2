from frame_bridge.cli.main import main

raise SystemExit(main())
