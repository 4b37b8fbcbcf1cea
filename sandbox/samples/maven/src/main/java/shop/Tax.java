package shop;

class Tax {
    static int rate() { return 20; }
}
