package shop;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CartTest {
    @ParameterizedTest
    @ValueSource(ints = {1, 0})
    void total(int items) { assertEquals(items * 120, Cart.total(items * Helper.net())); }

    @Test
    void count() { assertEquals(4, Cart.count(2)); }

    @Test
    void countWrongly() { fail("a longer name"); }

    @Test
    @Disabled
    void skipped() {}

    @Nested
    class Labels {
        @Test
        void label() throws Exception {
            assertEquals("tea!", Cart.label(new String(getClass().getResourceAsStream("/name.txt").readAllBytes())));
        }
    }
}
