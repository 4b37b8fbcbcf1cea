package shop;

class Helper {
    static int net() { return 100; }
}
