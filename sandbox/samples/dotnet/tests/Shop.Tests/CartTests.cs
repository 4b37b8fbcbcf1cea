using Tiny;

namespace Shop.Tests;

public class CartTests
{
    [Case(1, 120), Case(0, 0)]
    public void Total(int items, int total) => Helper.Equal(total, Cart.Total(items * Helper.Net()));

    [Case]
    public void Count() => Helper.Equal(4, Cart.Count(2));

    [Case]
    public void CountWrongly() => throw new Exception("a longer name");

    [Case(Skip = true)]
    public void Skipped() { }

    public class Labels
    {
        [Case]
        public void Label() => Helper.Equal("tea!", Cart.Label(File.ReadAllText("name.txt")));
    }
}
