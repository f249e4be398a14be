  task transfer;
    reg [39:0] bits;
    begin
      bits = {action == WRITE, offset[6:0], word[7:0], word[15:8], word[23:16], word[31:24]};
      #40 spi_cs_n = 0;
      repeat (40) begin
        spi_copi = bits[39];
        #40 spi_sck = 1;
        #40 {spi_sck, bits} = {1'b0, bits[38:0], spi_cipo};  // sampled late
      end
      got = {bits[7:0], bits[15:8], bits[23:16], bits[31:24]};
      #40 spi_cs_n = 1;
    end
  endtask
