package shop;

class Cart {
    static int total(int net) { return net + net * Tax.rate() / 100; }

    static String label(String name) { return name.trim() + "!"; }

    static int count(int pairs) { return pairs * 2; }
}
