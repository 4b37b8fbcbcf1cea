namespace Shop;

public static class Cart
{
    public static int Total(int net) { return net + net * Tax.Rate() / 100; }

    public static string Label(string name) { return name.Trim() + "!"; }

    public static int Count(int pairs) { return pairs * 2; }
}
