from newsreel_cli.main import main

main()
