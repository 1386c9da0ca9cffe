from rollreel.cli import main

main()
