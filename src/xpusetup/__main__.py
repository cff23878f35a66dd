from xpusetup.cli.main import main

main()
