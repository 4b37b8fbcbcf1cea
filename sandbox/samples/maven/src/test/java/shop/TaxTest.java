package shop;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.Test;

class TaxTest {
    @Test
    void rate() { assertEquals(20, Tax.rate()); }

    @Test
    void count() { fail("a namesake"); }

    @Test
    void missing() {}
}
