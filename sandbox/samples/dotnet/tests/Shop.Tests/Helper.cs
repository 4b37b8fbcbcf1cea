namespace Shop.Tests;

static class Helper
{
    public static int Net() { return 100; }

    public static void Equal(object expected, object found)
    {
        if (!expected.Equals(found)) throw new Exception($"expected {expected}, found {found}");
    }
}
