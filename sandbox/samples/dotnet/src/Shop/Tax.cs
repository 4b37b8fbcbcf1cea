namespace Shop;

public static class Tax
{
    public static int Rate() { return 20; }
}
