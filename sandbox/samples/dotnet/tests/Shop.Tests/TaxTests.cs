using Tiny;

namespace Shop.Tests;

public class TaxTests
{
    [Case]
    public void Rate() => Helper.Equal(20, Tax.Rate());

    [Case]
    public void Count() => throw new Exception("a namesake");

    [Case]
    public void Missing() { }
}
